// A whole WHIP client: camera in, live verdicts on a data channel, final verdicts from DELETE.
const [form, video] = ["form", "video"].map((tag) => document.querySelector(tag));
const [key, start, stop, status, seconds] = ["key", "start", "stop", "status", "seconds"].map((id) =>
  document.getElementById(id),
);

// A fragment is never sent to a server. It is taken out of the address so that it stays out of the history.
key.value = new URLSearchParams(location.hash.slice(1)).get("key") ?? "";
history.replaceState(null, "", location.pathname);

function show(verdict) {
  const why = (verdict.cause ?? verdict.reasons.join(", ")).replaceAll("_", " ");
  const item = document.createElement("li");
  item.className = verdict.state;
  item.textContent = verdict.second;
  item.title = status.textContent = `Second ${verdict.second}: ${verdict.state}${why && ` (${why})`}`;
  seconds.append(item);
}

async function call(method, url, headers = {}, body = null) {
  const response = await fetch(url, { method, body, headers: { Authorization: `Bearer ${key.value}`, ...headers } });
  if (response.status === 401) throw new Error("The key is wrong. It is in the file “key” in the server's data folder.");
  if (!response.ok) throw new Error((await response.json()).detail);
  return response;
}

async function run(peer) {
  if (!navigator.mediaDevices) throw new Error("Browsers allow the camera only on https:// or on localhost.");
  video.srcObject = await navigator.mediaDevices.getUserMedia({ video: { width: 640, height: 480, frameRate: 10 } });
  const { sender } = peer.addTransceiver(video.srcObject.getVideoTracks()[0], { direction: "sendonly" });
  peer.createDataChannel("adheed").onmessage = (message) => show(JSON.parse(message.data));
  await peer.setLocalDescription();
  const device = matchMedia("(pointer: coarse)").matches ? "mobile" : "desktop";
  const sdp = { "Content-Type": "application/sdp" };
  const answer = await call("POST", `../v1/whip?device=${device}`, sdp, peer.localDescription.sdp);
  await peer.setRemoteDescription({ type: "answer", sdp: await answer.text() });
  await sender.setParameters({ ...sender.getParameters(), degradationPreference: "maintain-resolution" });

  status.textContent = "Connecting. Each verdict comes a second after its second ends.";
  stop.hidden = false;
  await new Promise((resolve, reject) => {
    stop.onclick = resolve;
    peer.onconnectionstatechange = () =>
      peer.connectionState === "failed" && reject(new Error("The connection failed. Is the server's UDP port open?"));
  });
  const { verdicts } = await (await call("DELETE", answer.headers.get("Location"))).json();
  seconds.replaceChildren();
  verdicts.forEach(show);
  const count = (...states) => verdicts.filter((verdict) => states.includes(verdict.state)).length;
  status.textContent = `Final: attentive in ${count("attentive")} of ${count("attentive", "inattentive")} measured seconds.`;
}

form.onsubmit = async (event) => {
  event.preventDefault();
  const peer = new RTCPeerConnection({ iceServers: [], bundlePolicy: "max-bundle" });
  start.hidden = true;
  seconds.replaceChildren();
  try {
    await run(peer);
  } catch (error) {
    status.textContent = error.name === "NotAllowedError" ? "Allow the camera, then start again." : error.message;
  } finally {
    peer.close();
    video.srcObject?.getTracks().forEach((track) => track.stop());
    [start.hidden, stop.hidden] = [false, true];
  }
};
