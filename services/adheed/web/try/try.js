// Your own camera, and your own verdicts. Nothing is stored.
import { call, openCamera, publish } from "../sdk/adheed.js";

const video = document.querySelector("video");
const [start, stop, status, seconds] = ["start", "stop", "status", "seconds"].map((id) => document.getElementById(id));
const token = location.hash.slice(1);

function show(verdict) {
  const why = (verdict.cause ?? verdict.reasons.join(", ")).replaceAll("_", " ");
  const item = document.createElement("li");
  item.className = verdict.state;
  item.textContent = verdict.second;
  item.title = status.textContent = `Second ${verdict.second}: ${verdict.state}${why && ` (${why})`}`;
  seconds.append(item);
}

start.onclick = async () => {
  let link;
  start.hidden = true;
  seconds.replaceChildren();
  try {
    video.srcObject = await openCamera();
    status.textContent = "Each verdict comes a second after its second ends.";
    link = await publish(video.srcObject, token, (message) => message.type === "verdict" && show(message));
    stop.hidden = false;
    await new Promise((resolve) => (stop.onclick = resolve));
    const { verdicts } = await (await call("DELETE", link.address, token)).json();
    seconds.replaceChildren();
    verdicts.forEach(show);
    const count = (...states) => verdicts.filter((verdict) => states.includes(verdict.state)).length;
    status.textContent = `Final: attentive in ${count("attentive")} of ${count("attentive", "inattentive")} measured seconds.`;
  } catch (error) {
    const advice = { camera_denied: "Allow the camera, then start again." }[error.code];
    status.textContent = error.status === 401 ? "This page needs a fresh link, from POST /v1/try." : (advice ?? error.message);
  } finally {
    link?.peer.close();
    video.srcObject?.getTracks().forEach((track) => track.stop());
    [start.hidden, stop.hidden] = [false, true];
  }
};
