// adheed's browser SDK: sends a participant's camera, and what your <video> is doing, to one session.
// docs/reference/browser.md is the guide.

const SERVER = new URL("..", import.meta.url);
// Ten frames a second are analysed, and every frame sent has to be decoded.
const CAMERA = { facingMode: "user", width: { ideal: 640 }, height: { ideal: 480 }, frameRate: { ideal: 10, max: 15 } };
const MAX_BITRATE = 500_000;
// Between ads, once the server has seen how the last one's episodes end, the camera only keeps the line warm.
const REST_AFTER_MS = 3000;
const RESTING_FRAME_RATE = 1;
const BEAT_MS = 1000;
const LISTEN_MS = 200;
// The server answers video twice a second, and at rest beats once. Each moment of an ad without it is lost.
const SILENCE_MS = { playing: 1200, otherwise: 3000, beats: 8000 };
const CONNECT_MS = 8000;
const GIVE_UP_MS = 60_000;
const DRIFT_SECONDS = 0.06;
const MAX_AD_SECONDS = 4 * 3600;
const CM_PER_PIXEL = { desktop: 2.54 / 96, mobile: 2.54 / 152 };
const CAMERA_ERRORS = { NotAllowedError: "camera_denied", NotFoundError: "no_camera", NotReadableError: "camera_busy" };

/** Seconds, on a clock that runs on across a reload. */
const now = () => (performance.timeOrigin + performance.now()) / 1000;
const sleep = (ms) => new Promise((resolve) => setTimeout(resolve, ms));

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

async function persistently(attempt, onFailure = () => {}) {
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

function deviceFacts() {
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
async function bytesReceived(peer) {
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
    const send = (message) => channel.readyState === "open" && channel.send(JSON.stringify({ ...message, sent: now() }));
    send(deviceFacts());
    return { peer, send, rest, address: answer.headers.get("Location") };
  } catch (error) {
    peer.close();
    throw error;
  }
}

/**
 * One participant's session. It fires:
 * - "status": `detail` is "connected" or "reconnecting"
 * - "check": `detail` has the booleans face, size, light and frame_rate, while `checking` is true
 * - "wandering": `detail` has ad, second and probability, each second, if the study has a model for it
 * - "error": `detail` is an AdheedError; if `stopped` is true as well, the session cannot go on here
 */
export class Session extends EventTarget {
  /** The server's view: consent, the ads and how far each has got, the study's settings, and how the visit ended. */
  visit;
  /** The camera, once started. */
  stream;
  checking = false;
  stopped = false;

  #key;
  #linkToken;
  #renewal;
  #link;
  #timer;
  #carriedOver = 0; // the number of the last event that an earlier page left unsent
  #lastBeat = 0;
  #hasPlayed = false;
  #playing = false;
  #hasConnected = false;
  #knowsOfConsent = false;
  #restAt = Infinity;
  #resting = false;
  #refreshAt = 0;
  #listeners = new AbortController();
  #players = new Map(); // from each one's detach function to the one that reports its state again

  /** Opens the session that `linkToken` is for, or takes it up again after a reload or a closed tab. */
  static async open(linkToken) {
    const session = new Session();
    session.#key = `adheed ${linkToken.slice(-32)}`;
    session.#linkToken = linkToken;
    await session.refresh();
    session.#renewal = setInterval(() => session.#renew(), 10_000);
    return session;
  }

  /** Asks the server where the visit is now. Gives `visit`. */
  async refresh() {
    this.#knowsOfConsent = (await this.#ask("GET", "v1/visit")).consented;
    return this.visit;
  }

  /** Your own notes on the page's progress. They last through a reload. */
  get progress() {
    return this.#saved.mine;
  }

  set progress(notes) {
    this.#save({ mine: notes });
  }

  /** Call when the participant has agreed to `visit.consent.text`. */
  async consent() {
    await this.#ask("POST", "v1/visit/consent", { version: this.visit.consent.version });
    this.#knowsOfConsent = true;
  }

  /** Turns the camera on and connects. Gives the camera's stream, for a preview. `visit` is then up to date. */
  async start() {
    if (!this.visit.consented) throw new AdheedError("no_consent", "The camera starts only after consent().");
    this.stream = await openCamera();
    try {
      await this.#connect();
      await this.#stored(this.#carriedOver, 5000);
      await this.refresh();
      if (this.stopped) throw new AdheedError("session_ended", "The session ended while the camera was starting.");
    } catch (error) {
      this.#link?.peer.close();
      this.stream.getTracks().forEach((track) => track.stop());
      throw error;
    }
    const { signal } = this.#listeners;
    document.addEventListener("visibilitychange", () => this.#visibility(), { signal });
    screen.orientation?.addEventListener("change", () => this.#link?.send(deviceFacts()), { signal });
    this.stream.getVideoTracks()[0].onended = () => this.#stop(new AdheedError("no_camera", "The camera was turned off."));
    this.#timer = setInterval(() => this.#beat(), BEAT_MS);
    this.#listen();
    return this.stream;
  }

  /** Reports what `video` does as the study's ad `ad`. Gives a function that stops that. */
  attach(video, ad) {
    const listeners = new AbortController();
    // Frames take a moment to come again, so they are asked for at the first sign of an ad.
    const prepare = () => this.#restFrom(this.#hasPlayed && !last ? performance.now() + REST_AFTER_MS : this.#restAt);
    video.addEventListener("play", prepare, { signal: listeners.signal });
    let last; // what the server takes the player to be doing
    const report = (event, again = false) => {
      const moving = !video.paused && !video.ended && !video.seeking && video.readyState > video.HAVE_CURRENT_DATA;
      const at = now();
      if (moving && (again || !last || Math.abs(video.currentTime - last.seconds - (at - last.at)) > DRIFT_SECONDS)) {
        last = { at, seconds: video.currentTime };
        const duration = video.duration <= MAX_AD_SECONDS ? video.duration : 0;
        this.#event({ kind: "playing", ad, ad_seconds: video.currentTime, duration_seconds: duration }, at);
      } else if (!moving && last) {
        last = undefined;
        this.#event({ kind: "stopped" }, at);
      }
      if (event?.type === "ended") this.#event({ kind: "ended" }, at);
    };
    for (const name of ["playing", "timeupdate", "pause", "waiting", "seeking", "seeked", "emptied", "ended"]) {
      video.addEventListener(name, report, { signal: listeners.signal });
    }
    prepare();
    report();
    const detach = () => {
      listeners.abort();
      if (this.#players.delete(detach) && last) this.#event({ kind: "stopped" });
    };
    this.#players.set(detach, () => report(undefined, true));
    return detach;
  }

  /** Call as a "look here" target appears in the middle of the screen. Resolves when it may go. */
  async target(seconds = 2.5) {
    this.#event({ kind: "target_shown" });
    await sleep(1000 * seconds);
    this.#event({ kind: "target_gone" });
  }

  /** Says what the participant is being asked to do from now on, such as "off_screen". "" ends that. */
  label(behaviour) {
    this.#save({ label: behaviour });
    this.#event({ kind: "label", label: behaviour });
  }

  /** Records the answer to a thought probe. Pause the ad while you ask, since it is about the viewing just before. */
  probe(wandered) {
    this.#event({ kind: "probe", label: wandered ? "wandering" : "focused" });
  }

  /** Ends the session as "completed", "declined" or "failed", and turns the camera off. Gives the visit. */
  async end(ending = "completed") {
    // A page that has not heard of the consent is refusing it, and cannot mean to delete what another page measured.
    const withdraw = ending === "declined" && this.#knowsOfConsent;
    this.#detachAll();
    if (ending !== "declined" && this.#timer) await this.#stored(this.#saved.count, 15_000);
    const address = this.#link?.address;
    this.#timer = clearInterval(this.#timer);
    if (address) await call("DELETE", address, this.#saved.token).catch(() => {});
    this.#stop();
    return this.#ask("POST", "v1/visit/end", { ending, withdraw });
  }

  /** Waits until the server has stored the events up to `number`. */
  async #stored(number, patienceMs) {
    const deadline = performance.now() + patienceMs;
    const waiting = () => this.#saved.unkept.some((event) => event.number <= number);
    while (!this.stopped && waiting() && performance.now() < deadline) await sleep(100);
  }

  #detachAll() {
    for (const detach of this.#players.keys()) detach();
  }

  async #ask(method, path, body) {
    const ask = (...request) => persistently(async () => (await call(...request)).json());
    const withLink = async () => ask(method, path, (await ask("POST", "v1/visit", this.#linkToken)).token, body);
    const visit = await (this.#saved.token ? ask(method, path, this.#saved.token, body) : withLink()).catch((error) => {
      // Before consent the link gives a new token, unless another window has just taken it.
      if (error.status !== 401 || !this.#saved.token || (error.code === "token_replaced" && this.visit)) throw error;
      return withLink();
    });
    visit.ads.forEach((ad) => (ad.url &&= new URL(ad.url, SERVER).href));
    this.#save({ token: visit.token });
    this.#refreshAt = now() + visit.token_seconds / 3;
    return (this.visit = visit);
  }

  async #connect() {
    this.#link?.peer.close();
    this.#link = undefined;
    const link = await persistently(() => this.stopped || publish(this.stream, this.#saved.token, (message) => this.#receive(message)));
    if (this.stopped) return link.peer?.close();
    [this.#link, this.#lastBeat, this.#resting] = [link, performance.now(), false];
    link.send({ type: "beat", check: this.checking });
    this.#saved.unkept.forEach(link.send);
    if (!this.#hasConnected) this.#takeOver();
    // Another tab or another server may have had the session until now, so this page says how things stand.
    this.#visibility();
    if (!this.#players.size) this.#event({ kind: "stopped" });
    this.#players.forEach((reportAgain) => reportAgain());
    this.#fire("status", "connected");
  }

  /** Ends whatever the last page was doing. Only the server knows when that page went. */
  #takeOver() {
    this.#hasConnected = true;
    this.#carriedOver = this.#saved.unkept.at(-1)?.number ?? 0;
    this.#event({ kind: "stopped", new_page: true });
    if (this.#saved.label) this.label("");
  }

  #renew() {
    if (now() < this.#refreshAt) return;
    this.#refreshAt = now() + 60;
    this.#ask("GET", "v1/visit").catch((error) => error.passing || this.#stop(error));
  }

  #visibility() {
    this.#event({ kind: document.hidden ? "hidden" : "visible" });
  }

  #beat() {
    if (!this.#link) return;
    this.#link.send({ type: "beat", check: this.checking });
    this.#restFrom(this.#restAt);
  }

  async #listen() {
    for (let heard = {}; this.#timer; await sleep(LISTEN_MS)) {
      const link = this.#link;
      const bytes = link && (await bytesReceived(link.peer).catch(() => undefined));
      const at = performance.now();
      // The shorter patience begins with the ad, not with the quiet before it.
      const playing = this.#playing;
      if (link !== heard.link || bytes !== heard.bytes || playing > heard.playing) heard = { link, bytes, at, playing };
      const quiet = bytes && at - heard.at > SILENCE_MS[playing ? "playing" : "otherwise"];
      if (link === this.#link && (quiet || at - this.#lastBeat > SILENCE_MS.beats)) this.#reconnect();
    }
  }

  #reconnect() {
    if (!this.#timer || !this.#link) return;
    this.#fire("status", "reconnecting");
    this.#connect().catch((error) => this.#stop(error));
  }

  #restFrom(time) {
    this.#restAt = time;
    const resting = !this.checking && performance.now() >= time;
    if (resting !== this.#resting) this.#link?.rest((this.#resting = resting));
  }

  #receive(message) {
    if (message.type === "beat") {
      this.#lastBeat = performance.now();
      this.#save({ unkept: this.#saved.unkept.filter((event) => event.number > message.kept) });
      if (message.check) this.#fire("check", message.check);
    } else if (message.type === "wandering") {
      this.#fire("wandering", { ad: message.ad, second: message.second, probability: message.probability });
    } else if (message.code === "server_draining") {
      this.#reconnect();
    } else if (message.type === "closed") {
      this.#stop(new AdheedError(message.code, message.detail));
    } else if (message.type === "error") {
      console.warn(`adheed: ${message.detail}`);
      this.#fire("error", new AdheedError(message.code, message.detail));
    }
  }

  /** Events are numbered and kept until the server has stored them, so none is lost or counted twice. */
  #event(fields, at = now()) {
    if (this.stopped) return;
    const number = Math.max(this.#saved.count + 1, Date.now());
    const event = { type: "event", number, at, ...fields };
    this.#save({ count: number, unkept: [...this.#saved.unkept, event] });
    if (["playing", "stopped"].includes(fields.kind)) this.#playing = fields.kind === "playing";
    this.#link?.send(event);
    this.#hasPlayed ||= fields.kind === "playing";
    if (["playing", "target_shown", "label"].includes(fields.kind)) this.#restFrom(Infinity);
    else if (fields.kind === "stopped" && this.#hasPlayed) this.#restAt = Math.min(this.#restAt, performance.now() + REST_AFTER_MS);
  }

  #stop(error) {
    if (this.stopped) return;
    this.stopped = true;
    this.#timer = clearInterval(this.#timer);
    clearInterval(this.#renewal);
    this.#listeners.abort();
    this.#detachAll();
    this.#link?.peer.close();
    this.stream?.getTracks().forEach((track) => track.stop());
    if (error) this.#fire("error", error);
  }

  /** Read afresh each time, since another tab of the same visit may have written it. */
  get #saved() {
    return JSON.parse(localStorage.getItem(this.#key)) ?? { count: 0, unkept: [], mine: {} };
  }

  #save(changes) {
    localStorage.setItem(this.#key, JSON.stringify({ ...this.#saved, ...changes }));
  }

  #fire(name, detail) {
    this.dispatchEvent(new CustomEvent(name, { detail }));
  }
}
