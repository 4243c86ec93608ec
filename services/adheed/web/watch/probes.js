// Thought probes: now and then the ad pauses, and the participant says whether their mind had wandered.
import { choice, show } from "./screens.js";

/** Gives a function that stops them. The time to the next counts only viewing, and lasts across ads and reloads. */
export function probeDuring(player, session) {
  const { min_seconds: least, max_seconds: most } = session.visit.probes;
  const interval = () => least + Math.random() * (most - least);
  let last = player.currentTime;
  async function count() {
    const viewed = Math.min(Math.max(player.currentTime - last, 0), 1);
    last = player.currentTime;
    const left = (session.progress.untilProbe ?? interval()) - viewed;
    const due = left <= 0 && !player.paused && player.duration - last > 0.5; // One at the very end waits for the next ad.
    session.progress = { ...session.progress, untilProbe: due ? interval() : left };
    if (!due) return;
    player.pause();
    show("probe");
    const answer = await choice("focused", "wandering");
    show("ad");
    session.probe(answer === "wandering");
    player.play();
  }
  player.addEventListener("timeupdate", count);
  return () => player.removeEventListener("timeupdate", count);
}
