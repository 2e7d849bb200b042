// Pointer handling of one slider. A score changes only by a deliberate press on the track, or by a drag.

const DOUBLE_CLICK_MS = 500;
const SLACK_PX = 3; // a hand moves this much during a click

// `version` has `playing()`, `play()`, `score()`, which is null until it is rated, and `rate(score)`.
export function attachFader(fader, version) {
  let startedAt = -Infinity;
  let drag = null;

  fader.onclick = (event) => {
    if (version.playing()) return;
    startedAt = event.timeStamp;
    version.play();
  };
  fader.onpointerdown = (event) => {
    if (event.button !== 0 || event.ctrlKey || !version.playing()) return;
    const { bottom, height } = fader.getBoundingClientRect();
    const thumb = fader.querySelector(".thumb").getBoundingClientRect();
    const onThumb = version.score() !== null && event.clientY >= thumb.top && event.clientY <= thumb.bottom;
    const from = onThumb ? version.score() : (100 * (bottom - event.clientY)) / height;
    drag = { from, y: event.clientY, height, moving: false };
    fader.setPointerCapture(event.pointerId);
    if (event.timeStamp - startedAt > DOUBLE_CLICK_MS) version.rate(from);
  };
  fader.onpointermove = (event) => {
    if (!fader.hasPointerCapture(event.pointerId) || !version.playing()) return;
    drag.moving ||= Math.abs(event.clientY - drag.y) > SLACK_PX;
    if (drag.moving) version.rate(drag.from + (100 * (drag.y - event.clientY)) / drag.height);
  };
  fader.onmousedown = (event) => event.preventDefault(); // the focus stays on the playing version's button
}
