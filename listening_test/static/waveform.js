// The waveform, always the reference's. A click moves the position, and a drag sets the loop.

const DRAG_PX = 6;

export class Waveform {
  #engine;
  #box = document.getElementById("wave");
  #drag = null;

  constructor(engine) {
    this.#engine = engine;
    new ResizeObserver(() => this.draw()).observe(this.#box);
    this.#box.onpointerdown = (event) => {
      if (event.button !== 0) return;
      this.#box.setPointerCapture(event.pointerId);
      this.#drag = { from: event.clientX, to: event.clientX };
    };
    this.#box.onpointermove = (event) => {
      if (this.#drag) this.#drag.to = event.clientX;
    };
    this.#box.onpointercancel = () => (this.#drag = null);
    this.#box.onpointerup = (event) => {
      if (!this.#drag) return;
      const region = this.#dragged();
      if (region) engine.setLoop(...region);
      else engine.seek(this.#seconds(event.clientX));
      this.#drag = null;
    };
  }

  draw() {
    const canvas = this.#box.querySelector("canvas");
    const width = (canvas.width = this.#box.clientWidth * devicePixelRatio);
    const height = (canvas.height = this.#box.clientHeight * devicePixelRatio);
    const [buffer] = this.#engine.buffers;
    if (!buffer || !width) return;
    const pitch = 3 * devicePixelRatio;
    const bars = Math.floor(width / pitch);
    const peaksOf = (channels) => {
      const peaks = new Float32Array(bars);
      for (const samples of channels) {
        for (let i = 0; i < samples.length; i++) {
          const bar = Math.floor((i * bars) / samples.length);
          peaks[bar] = Math.max(peaks[bar], Math.abs(samples[i]));
        }
      }
      return peaks;
    };
    // The left ear is drawn upwards and the right downwards; of loudspeakers, the loudest both ways.
    const channels = Array.from({ length: buffer.numberOfChannels }, (_, index) => buffer.getChannelData(index));
    const left = peaksOf(channels.length === 2 ? [channels[0]] : channels);
    const right = channels.length === 2 ? peaksOf([channels[1]]) : left;
    const scale = (0.46 * height) / Math.max(...left, ...right, 1e-6);
    const pen = canvas.getContext("2d");
    pen.fillStyle = getComputedStyle(canvas).color;
    left.forEach((peak, bar) =>
      pen.fillRect((bar * width) / bars, height / 2 - peak * scale, pitch * 0.7, (peak + right[bar]) * scale + 1));
  }

  update() {
    const { duration, position, loop } = this.#engine;
    const [from, to] = this.#dragged() ?? loop;
    for (const [name, seconds] of Object.entries({ from, to, position })) {
      this.#box.style.setProperty(`--${name}`, `${(100 * seconds) / duration}%`);
    }
    const whole = from === 0 && to === duration;
    document.getElementById("loop-text").textContent =
      whole ? "Drag to loop" : `${from.toFixed(1)}–${to.toFixed(1)} s`;
    document.getElementById("loop-all").disabled = whole;
  }

  #seconds(x) {
    const { left, width } = this.#box.getBoundingClientRect();
    return Math.min(Math.max((x - left) / width, 0), 1) * this.#engine.duration;
  }

  #dragged() {
    if (!this.#drag || Math.abs(this.#drag.to - this.#drag.from) < DRAG_PX) return null;
    return [this.#drag.from, this.#drag.to].map((x) => this.#seconds(x)).sort((a, b) => a - b);
  }
}
