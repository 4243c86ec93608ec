// The labelling protocol of Bishay et al.: follow a dot to the screen's edges, then look away four ways.
import { $, ready, show, sleep } from "./screens.js";

const PATH = [[50, 50], [3, 4], [97, 4], [97, 96], [3, 96], [3, 4], [97, 96], [50, 50]];
const LEG_SECONDS = 2.5;
const AWAY = ["above", "below", "to the left of", "to the right of"];
// Nothing is labelled while the participant reads, reacts or comes back.
const READ_SECONDS = 2.5;
const AWAY_SECONDS = 3;

function beep(sound) {
  const tone = new OscillatorNode(sound, { frequency: 660 });
  tone.connect(new GainNode(sound, { gain: 0.2 })).connect(sound.destination);
  tone.start();
  tone.stop(sound.currentTime + 0.25);
  navigator.vibrate?.(200);
}

export async function labelling(session) {
  await ready(
    "A short eye exercise",
    "Follow a dot with your eyes. Then you will be asked to look away from the screen four times, each until a beep. " +
      "Please turn your sound on.",
  );
  const sound = new AudioContext();
  show("target", "Follow the dot");
  await sleep(1.5);
  show("target", "");
  session.label("on_screen");
  const places = PATH.map(([x, y]) => ({ left: `${x}%`, top: `${y}%` }));
  $("#dot").animate(places, 1000 * LEG_SECONDS * (PATH.length - 1));
  await sleep(LEG_SECONDS * (PATH.length - 1));
  session.label("");

  for (const side of AWAY) {
    $("#dot").hidden = true;
    show("target", `Look well ${side} the screen, until the beep`);
    await sleep(READ_SECONDS);
    session.label("off_screen");
    await sleep(AWAY_SECONDS);
    session.label("");
    beep(sound);
    $("#dot").hidden = false;
    show("target", "Look back at the dot");
    await sleep(2);
  }
  sound.close();
}
