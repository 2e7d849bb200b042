// Playback of one trial's stimuli. A switch keeps the position, and fades out and then in, never across.
// It uses no AudioWorklet, which browsers withhold from a tablet that connects over plain HTTP.

import { RATE } from "./stimulus.js";

const MIN_LOOP_S = 0.5;
const MAX_OUTPUTS = 32; // the most that Web Audio must support
const FADE_S = 0.005;
const LOOKAHEAD_S = 0.1; // a change that is late clicks, and on a busy computer Firefox's clock lags by 50 ms

export class Engine {
  #context = new AudioContext({ sampleRate: RATE }); // the browser converts to the device's rate
  #master = new GainNode(this.#context);
  #fade = Math.round(FADE_S * RATE);
  #rise = Float32Array.from({ length: this.#fade + 1 }, (_, i) => Math.sin((Math.PI * i) / 2 / this.#fade) ** 2);
  // Times and positions are whole frames, so that playback never interpolates.
  #voice = null; // what is playing: its nodes, and the position it had at the frame it began
  #position = 0; // while paused
  #free = 0; // the frame at which the last fade ends
  #loop = [0, 0];
  #splitter = null; // for loudspeakers
  #merger = null;
  buffers = [];
  selected = 0;

  constructor() {
    this.#master.connect(this.#context.destination);
  }

  // The rate and the number of outputs of the system's sound device, as it is now.
  static device() {
    const probe = new AudioContext();
    const device = { rate: probe.sampleRate, outputs: Math.min(probe.destination.maxChannelCount, MAX_OUTPUTS) };
    probe.close();
    return device;
  }

  // Sends each channel of the stimuli to one output of the device, counted from zero. All outputs are
  // opened, since a browser that is given fewer would spread them over the device by rules of its own.
  route(outputs) {
    if (!this.#splitter) {
      const { destination } = this.#context;
      destination.channelCount = Math.min(destination.maxChannelCount, MAX_OUTPUTS);
      destination.channelInterpretation = "discrete";
      this.#splitter = new ChannelSplitterNode(this.#context, { numberOfOutputs: outputs.length });
      this.#merger = new ChannelMergerNode(this.#context, { numberOfInputs: destination.channelCount });
      this.#master.disconnect();
      this.#master.connect(this.#splitter);
      this.#merger.connect(destination);
    }
    this.#splitter.disconnect();
    outputs.forEach((output, channel) => this.#splitter.connect(this.#merger, channel, output));
  }

  load(buffers) {
    this.pause();
    this.buffers = buffers;
    this.selected = this.#position = 0;
    this.#loop = [0, buffers[0]?.length ?? 0];
  }

  set volumeDb(db) {
    this.#master.gain.setTargetAtTime(10 ** (db / 20), this.#context.currentTime, FADE_S);
  }

  get playing() {
    return this.#voice !== null;
  }

  // Seconds of output so far. It stands still while the browser or the device holds playback.
  get clock() {
    return this.#context.currentTime;
  }

  get duration() {
    return this.buffers[0].duration;
  }

  get loop() {
    return this.#loop.map((frame) => frame / RATE);
  }

  get position() {
    return this.#positionAt(this.clock * RATE) / RATE;
  }

  play(index = this.selected) {
    this.#context.resume();
    // The slow step comes first, so that the new voice can begin right where the old one ends.
    const source = new AudioBufferSourceNode(this.#context, { buffer: this.#looped(index), loop: true });
    const switching = this.playing;
    this.pause();
    this.selected = index;
    const at = switching ? this.#free : this.#soonest();
    const fadeIn = new GainNode(this.#context, { gain: 0 });
    const fadeOut = new GainNode(this.#context);
    fadeIn.gain.setValueCurveAtTime(this.#rise, at / RATE, this.#fade / RATE);
    source.connect(fadeIn).connect(fadeOut).connect(this.#master);
    source.onended = () => fadeOut.disconnect();
    source.start(at / RATE, (this.#position - this.#loop[0]) / RATE);
    this.#voice = { source, fadeOut, began: at, from: this.#position };
    this.#free = at + this.#fade;
  }

  pause() {
    if (!this.#voice) return;
    const at = this.#soonest();
    this.#voice.fadeOut.gain.setValueCurveAtTime(
      this.#rise.slice().reverse(), at / RATE, this.#fade / RATE);
    this.#free = at + this.#fade;
    this.#voice.source.stop(this.#free / RATE);
    this.#position = this.#positionAt(this.#free);
    this.#voice = null;
  }

  seek(seconds) {
    this.#change(() => (this.#position = Math.round(seconds * RATE)));
  }

  setLoop(from, to) {
    const length = this.buffers[0].length;
    const least = Math.min(Math.round(MIN_LOOP_S * RATE), length);
    const first = Math.max(0, Math.min(Math.round(from * RATE), length - least));
    const last = Math.min(length, Math.max(Math.round(to * RATE), first + least));
    this.#change(() => (this.#loop = [first, last]));
  }

  #change(apply) {
    const wasPlaying = this.playing;
    this.pause();
    apply();
    if (this.#position < this.#loop[0] || this.#position >= this.#loop[1]) this.#position = this.#loop[0];
    if (wasPlaying) this.play();
  }

  #soonest() {
    return Math.max(Math.ceil((this.clock + LOOKAHEAD_S) * RATE), this.#free);
  }

  #positionAt(frame) {
    if (!this.#voice) return this.#position;
    const [first, last] = this.#loop;
    return first + ((this.#voice.from - first + Math.max(0, frame - this.#voice.began)) % (last - first));
  }

  // The loop region of a stimulus, faded at both ends.
  #looped(index) {
    const [first, last] = this.#loop;
    const looped = this.#context.createBuffer(this.buffers[index].numberOfChannels, last - first, RATE);
    for (let channel = 0; channel < looped.numberOfChannels; channel++) {
      const samples = looped.getChannelData(channel);
      this.buffers[index].copyFromChannel(samples, channel, first);
      this.#rise.forEach((gain, i) => {
        samples[i] *= gain;
        samples[samples.length - 1 - i] *= gain;
      });
    }
    return looped;
  }
}
