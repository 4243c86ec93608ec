// The hosted participant page: consent, camera check, target, ads, and the way back to the panel.
import { AdheedError, Session } from "../sdk/adheed.js";
import { labelling } from "./labelling.js";
import { holdCourse } from "./playback.js";
import { probeDuring } from "./probes.js";
import { $, choice, ready, show, sleep, stopSteps } from "./screens.js";

const ADVICE = {
  face: "We cannot see your face. Sit in front of the camera.",
  size: "Please move a little closer.",
  light: "Your face is too dark. Turn on a light, or face a window.",
  frame_rate: "The video is jerky. Close other apps, or add light.",
};
const CANNOT_OPEN = ["This link does not work", "Check that you have the whole link, or ask your panel for a new one."];
const ELSEWHERE = ["The study is open somewhere else", "Please go on in the other window."];
// What to say, for each error's code. Those that can be mended have a third part.
const TROUBLE = {
  camera_denied: ["The camera is blocked", "Allow the camera for this page, using the icon beside the address, and try again.", true],
  no_camera: ["No camera was found", "Connect a camera, or check that it is switched on, and try again.", true],
  camera_busy: ["The camera is in use", "Close any other app that is using it, and try again.", true],
  ad_failed: ["The video would not play", "Check your connection, and try again.", true],
  consent_outdated: ["The terms have changed", "Please read them again.", true],
  not_watched: ["Some of it was missed", "A video did not play through with your camera on. Try again, and you will see only that one.", true],
  no_videos: ["This study is not ready", "It has no videos yet. Please tell whoever sent you the link.", true],
  server_full: ["The study is very busy", "Please try again in a minute.", true],
  insecure_origin: ["This page is not secure", "Browsers allow the camera only on addresses that start with https://. Please tell whoever sent you the link."],
  link_used: ["This link has been used", "Each link works for one visit. If you began in another browser, please go on there."],
  token_expired: ["This link has expired", "Ask your panel for a new one."],
  token_replaced: ELSEWHERE,
  session_taken: ELSEWHERE,
  already_consented: ELSEWHERE,
  session_ended: ["This visit has ended", "The camera is off. You can close this page."],
  bad_token: CANNOT_OPEN,
  session_not_found: CANNOT_OPEN,
  study_not_found: CANNOT_OPEN,
};
const OTHER_TROUBLE = ["We cannot connect", "Check your connection. A work network or a VPN may block video calls.", true];
const ENDINGS = {
  completed: ["Thank you", "That is everything. The camera is off."],
  declined: ["No problem", "You have not taken part. The camera is off, and no measurements are kept."],
  failed: ["Sorry about that", "The study could not run on this device. The camera is off."],
  abandoned: ["This visit has ended", "It was away for too long. The camera is off."],
};

const FINISHED_ELSEWHERE = ["This visit is finished", "It was done in another window, and nothing has changed."];

const player = $("#player");
let session;
let withdrawing = false;

/** Whether the participant goes on. */
async function cameraCheck() {
  show("check");
  $("#advice").textContent = "Please allow the camera when your browser asks.";
  const gaveUp = choice("give-up").then(() => false);
  session.checking = true;
  session.addEventListener("check", ({ detail }) => {
    const failing = Object.keys(ADVICE).find((name) => !detail[name]);
    for (const item of document.querySelectorAll("#checks li")) {
      const name = item.dataset.check;
      item.className = detail[name] ? "yes" : detail.face || name === failing ? "no" : "";
    }
    const advice = ADVICE[failing] ?? "All good. Please stay about where you are.";
    if ($("#advice").textContent !== advice) $("#advice").textContent = advice;
    $("#go-on").disabled = Boolean(failing) || !$("#preview").srcObject; // Until then, a press would be lost.
  });
  const passed = session.start().then(async (stream) => {
    $("#preview").srcObject = stream;
    $("#advice").textContent = "Looking for you…";
    await choice("go-on");
    return true;
  });
  return Promise.race([passed, gaveUp]).finally(() => (session.checking = false));
}

async function play(ad, number, count) {
  show("ad", `Video ${number} of ${count}`);
  player.src = ad.url;
  player.currentTime = ad.resume_seconds;
  const release = holdCourse(player, ad.resume_seconds, session.visit.allow_skipping);
  $("#skip").hidden = !session.visit.allow_skipping;
  const over = new Promise((resolve, reject) => {
    player.onended = resolve;
    player.onerror = () => reject(new AdheedError("ad_failed", player.error.message));
  });
  const detach = session.attach(player, ad.id);
  const stopProbes = session.visit.probes && probeDuring(player, session);
  // A browser that wants a tap for each video leaves it paused, and the button then says Play.
  player.play().catch(() => ($("#pause").textContent = "Play"));
  await over;
  stopProbes?.();
  await sleep(0); // lets the SDK hear of the end too
  detach();
  release();
}

/** Gives how the visit ends. After a reload, or in a second tab, it goes on from where the server says. */
async function run() {
  if (!session.visit.consented) {
    $("#consent-text").textContent = session.visit.consent.text;
    show("consent");
    if ((await choice("agree", "decline")) === "decline") return "declined";
    await session.consent();
  }
  $("#withdraw").hidden = false;
  const videos = () => session.visit.ads.filter((ad) => ad.url);
  const count = videos().length;
  if (count && videos().every((ad) => ad.done) && !session.visit.labelling) return "completed";
  if (!(await cameraCheck())) return "failed";

  if (!count && !session.visit.labelling) throw new AdheedError("no_videos");
  if (!session.visit.target_shown) {
    const then = count ? ` Then watch ${count === 1 ? "one video" : `${count} videos`}, as you normally would.` : "";
    await ready("Ready?", `First look at a dot for a few seconds.${then}`);
    show("target", "Look at the dot");
    await session.target(3);
  }
  for (let index = 0; index < count; index++) {
    if (!videos()[index].done) await play(videos()[index], index + 1, count);
  }
  // After the ads, so that it does not teach the participant what is measured.
  if (session.visit.labelling) await labelling(session);
  return "completed";
}

/** The ad waits while the connection is away, so that none of it goes unmeasured. */
function pauseWhileReconnecting() {
  let resume = false;
  session.addEventListener("status", ({ detail }) => {
    $("#notice").hidden = detail === "connected";
    if (detail === "reconnecting") resume = !player.paused;
    if (resume) detail === "connected" ? player.play() : player.pause();
  });
}

function clearAway() {
  stopSteps();
  player.pause();
  $("#notice").hidden = true;
}

async function finish(ending) {
  clearAway();
  $("#withdraw").hidden = true;
  show("loading");
  const visit = await session.end(ending);
  await goBack(visit);
}

/** Noted first, so that it still happens if this request fails and the page is loaded again. */
function withdraw() {
  withdrawing = true;
  session.progress = { ...session.progress, withdrawn: true };
  return finish("declined");
}

function showEnding(visit, title, text) {
  show("done", title, text);
  $("#code").hidden = !visit.completion_code;
  $("#code strong").textContent = visit.completion_code;
  Object.assign($("#back"), { href: visit.redirect ?? "", hidden: !visit.redirect });
}

async function goBack(visit) {
  showEnding(visit, ...ENDINGS[visit.ending]);
  if (visit.redirect) {
    await sleep(2);
    location.replace(visit.redirect);
  }
}

/** For a tab that was left open. It stays, so that the participant can still choose to withdraw. */
async function finishedElsewhere() {
  const visit = await session.refresh();
  clearAway();
  showEnding(visit, ...(visit.ending === "completed" ? FINISHED_ELSEWHERE : ENDINGS[visit.ending]));
  $("#withdraw").hidden = visit.ending === "declined" || !visit.consented;
}

async function trouble(error) {
  // With a status, it is the answer to a request of this tab, and not news that came while it had the camera.
  if (error.code === "session_ended" && error.status) return finishedElsewhere().catch(trouble);
  clearAway();
  const [title, text, mendable] = TROUBLE[error.code] ?? OTHER_TROUBLE;
  if (!error.code) console.error(error);
  show("trouble", title, text);
  $("#again").hidden = !mendable;
  $("#leave").hidden = !session || !(mendable || error.code === "insecure_origin");
  if ((await choice("again", "leave")) === "again") location.reload();
  else await (session.progress.withdrawn ? withdraw() : finish("failed")).catch(trouble);
}

async function main() {
  session = await Session.open(location.hash.slice(1));
  if (session.progress.withdrawn) return withdraw();
  if (session.visit.ending) return goBack(session.visit);
  if (!isSecureContext) throw new AdheedError("insecure_origin");
  pauseWhileReconnecting();
  const lost = new Promise((_, reject) => session.addEventListener("error", ({ detail }) => session.stopped && reject(detail)));
  // Once the withdraw button is pressed, it has taken over.
  await Promise.race([run(), lost]).then(
    (ending) => withdrawing || finish(ending),
    (error) => withdrawing || Promise.reject(error),
  );
}

$("#withdraw").onclick = () => confirm("Stop now, and delete what has been measured?") && withdraw().catch(trouble);
$("#skip").onclick = () => player.duration && (player.currentTime = player.duration);
$("#pause").onclick = () => (player.paused ? player.play() : player.pause());
player.onplay = player.onpause = () => ($("#pause").textContent = player.paused ? "Play" : "Pause");
addEventListener("hashchange", () => location.reload());
main().catch(trouble);
