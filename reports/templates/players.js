// The players of one clip share a position: each goes on from where the last one used was, playing or paused.
const players = [...document.querySelectorAll("audio")];
const lastUsed = new Map();
for (const player of players) {
  const clip = player.closest(".clip");
  player.addEventListener("seeking", () => lastUsed.set(clip, player));
  player.addEventListener("play", () => {
    const last = lastUsed.get(clip) ?? player;
    if (last !== player) player.currentTime = last.ended ? 0 : last.currentTime;
    lastUsed.set(clip, player);
    for (const other of players) if (other !== player) other.pause();
  });
  const missing = () => {
    player.hidden = true;
    document.querySelector("#no-audio").hidden = false;
  };
  player.addEventListener("error", missing);
  if (player.error) missing();
}
