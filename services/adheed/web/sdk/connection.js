// The SDK's way to the server: its requests, and the camera's WHIP connection.

export const SERVER = new URL("..", import.meta.url);
// Ten frames a second are analysed, and every frame sent has to be decoded.
const CAMERA = { facingMode: "user", width: { ideal: 640 }, height: { ideal: 480 }, frameRate: { ideal: 10, max: 15 } };
const MAX_BITRATE = 500_000;
const RESTING_FRAME_RATE = 1;
const CONNECT_MS = 8000;
const GIVE_UP_MS = 60_000;
const CM_PER_PIXEL = { desktop: 2.54 / 96, mobile: 2.54 / 152 };
const CAMERA_ERRORS = { NotAllowedError: "camera_denied", NotFoundError: "no_camera", NotReadableError: "camera_busy" };

/** Seconds, on a clock that runs on across a reload. */
export const now = () => (performance.timeOrigin + performance.now()) / 1000;
export const sleep = (ms) => new Promise((resolve) => setTimeout(resolve, ms));

export class AdheedError extends Error {
  constructor(code, message, status = 0) {
    super(message);
    Object.assign(this, { name: "AdheedError", code, status });
  }

  /** Whether trying again may help. */
  get passing() {
    return this.code === "network" || this.status >= 500;
  }
}

export async function call(method, path, token, body) {
  const sdp = typeof body === "string";
  const headers = { Authorization: `Bearer ${token}`, "Content-Type": sdp ? "application/sdp" : "application/json" };
  const request = { method, headers, body: sdp ? body : JSON.stringify(body), signal: AbortSignal.timeout(20_000) };
  const response = await fetch(new URL(path, SERVER), request).catch(() => {
    throw new AdheedError("network", "The server cannot be reached.");
  });
  if (response.ok) return response;
  const problem = await response.json().catch(() => ({}));
  throw new AdheedError(problem.code ?? "failed", problem.detail ?? response.statusText, response.status);
}

export async function persistently(attempt, onFailure = () => {}) {
  const deadline = performance.now() + GIVE_UP_MS;
  for (let wait = 250; ; wait = Math.min(2 * wait, 4000)) {
    try {
      return await attempt();
    } catch (error) {
      if (!error.passing || performance.now() > deadline) throw error;
      onFailure(error);
      await sleep(wait);
    }
  }
}

export async function openCamera() {
  if (!isSecureContext) throw new AdheedError("insecure_origin", "Browsers allow the camera only on https:// pages.");
  try {
    return await navigator.mediaDevices.getUserMedia({ video: CAMERA, audio: false });
  } catch (error) {
    throw new AdheedError(CAMERA_ERRORS[error.name] ?? "no_camera", error.message);
  }
}

export function deviceFacts() {
  const device = matchMedia("(pointer: coarse)").matches ? "mobile" : "desktop";
  const [short, long] = [screen.width, screen.height].sort((a, b) => a - b).map((px) => px * CM_PER_PIXEL[device]);
  // Some phones report their screen as upright however it is held.
  const upright = screen.orientation ? screen.orientation.type.startsWith("portrait") : innerHeight > innerWidth;
  const camera = device === "mobile" ? { 0: "top", 90: "left", 270: "right" }[screen.orientation?.angle] : "top";
  return { type: "device", device, camera, screen_cm: short < 3 ? undefined : upright ? [short, long] : [long, short] };
}

function relays(links) {
  const found = links.matchAll(/<([^>]+)>; rel="ice-server"; username="([^"]+)"; credential="([^"]+)"/g);
  return [...found].map(([, urls, username, credential]) => ({ urls, username, credential }));
}

/** Of any kind. Unlike a heartbeat, this does not stall behind one lost packet. */
export async function bytesReceived(peer) {
  const pairs = [...(await peer.getStats()).values()].filter((entry) => entry.type === "candidate-pair");
  return pairs.reduce((sum, pair) => sum + (pair.bytesReceived ?? 0), 0);
}

function limit(sender, resting) {
  const parameters = sender.getParameters();
  parameters.encodings[0].maxFramerate = resting ? RESTING_FRAME_RATE : CAMERA.frameRate.max;
  // Eyes need pixels more than they need frames. Not every browser knows this setting.
  return sender.setParameters({ ...parameters, degradationPreference: "maintain-resolution" });
}

/** One WHIP connection, with its data channel open. */
export async function publish(stream, token, onMessage) {
  const peer = new RTCPeerConnection({ iceServers: [], bundlePolicy: "max-bundle" });
  try {
    const { sender } = peer.addTransceiver(stream.getVideoTracks()[0], {
      direction: "sendonly",
      sendEncodings: [{ maxBitrate: MAX_BITRATE }],
    });
    const channel = peer.createDataChannel("adheed");
    channel.onmessage = (message) => onMessage(JSON.parse(message.data));
    const opened = new Promise((resolve) => (channel.onopen = () => resolve(true)));
    const offer = await peer.createOffer();
    const answer = await call("POST", "v1/whip", token, offer.sdp);
    // The answer names the relays, so the search for a path begins only now.
    const iceServers = relays(answer.headers.get("Link") ?? "");
    if (iceServers.length) peer.setConfiguration({ ...peer.getConfiguration(), iceServers });
    await peer.setLocalDescription(offer);
    await peer.setRemoteDescription({ type: "answer", sdp: await answer.text() });
    let changes = Promise.resolve(); // A browser takes one at a time.
    const rest = (resting) => (changes = changes.then(() => limit(sender, resting)).catch(() => {}));
    await rest(false);
    if (!(await Promise.race([opened, sleep(CONNECT_MS)]))) {
      throw new AdheedError("network", "The video connection is blocked, perhaps by a firewall.");
    }
    const send = (message) =>
      channel.readyState === "open" && channel.send(JSON.stringify({ ...message, sent: now() }));
    send(deviceFacts());
    return { peer, send, rest, address: answer.headers.get("Location") };
  } catch (error) {
    peer.close();
    throw error;
  }
}
