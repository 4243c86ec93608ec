// Showing one screen at a time, and waiting for the participant.

export const $ = (selector) => document.querySelector(selector);
export const sleep = (seconds) => new Promise((resolve) => setTimeout(resolve, 1000 * seconds));

const LAST_SCREENS = ["loading", "trouble", "done"];
let over = false;

/** From now on, a step of the study that is still running stops at its next screen. */
export function stopSteps() {
  over = true;
}

/** Focus goes to the heading, so that a screen reader announces each screen. */
export function show(id, title, text) {
  if (over && !LAST_SCREENS.includes(id)) throw new Error("The visit is over.");
  for (const section of document.querySelectorAll("section")) section.hidden = section.id !== id;
  if (title !== undefined) $(`#${id} h1`).textContent = title;
  if (text !== undefined) $(`#${id} h1 + p`).textContent = text;
  $(`#${id} h1`).focus();
}

/** Gives the id of the button that is pressed. */
export function choice(...ids) {
  return new Promise((resolve) => ids.forEach((id) => ($(`#${id}`).onclick = () => resolve(id))));
}

export async function ready(title, text) {
  show("ready", title, text);
  await choice("begin");
}
