// Undoes seeks and changes of speed, from a media key, an extension or a menu.

// A browser lands a little beside the time that it was asked for.
const SLACK_SECONDS = 0.5;

/** Keeps `player` going on from `startSeconds`. Gives a function that lets it go. */
export function holdCourse(player, startSeconds, allowSeeks) {
  const listeners = new AbortController();
  const { signal } = listeners;
  let reached = startSeconds;
  // Our own seek stands wherever it lands. A host that serves no ranges puts the player back at 0.
  let seekIsOurs = startSeconds > 0;

  function noteProgress() {
    if (player.seeking) return;
    reached = player.currentTime;
    seekIsOurs = false;
  }

  function undoSeek() {
    if (seekIsOurs || Math.abs(player.currentTime - reached) <= SLACK_SECONDS) return;
    seekIsOurs = true;
    player.currentTime = reached;
  }

  // A rate of 0 is only a pause.
  function undoSpeed() {
    if (player.playbackRate !== 0) player.playbackRate = 1;
  }

  player.addEventListener("ratechange", undoSpeed, { signal });
  if (!allowSeeks) {
    player.addEventListener("timeupdate", noteProgress, { signal });
    player.addEventListener("seeking", undoSeek, { signal });
  }
  return () => listeners.abort();
}
