// adheed's browser SDK: sends a participant's camera, and what your <video> is doing, to one session.
// docs/reference/browser.md is the guide.

import { AdheedError, SERVER, bytesReceived, call, deviceFacts, now, openCamera, persistently, publish, sleep } from "./connection.js";

export { AdheedError, call, openCamera, publish };

// Between ads, once the server has seen how the last one's episodes end, the camera only keeps the line warm.
const REST_AFTER_MS = 3000;
const BEAT_MS = 1000;
const LISTEN_MS = 200;
// The server answers video twice a second, and at rest beats once. Each moment of an ad without it is lost.
const SILENCE_MS = { playing: 1200, otherwise: 3000, beats: 8000 };
const DRIFT_SECONDS = 0.06;
const MAX_AD_SECONDS = 4 * 3600;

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
