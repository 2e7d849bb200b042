// The page of sliders. Stimulus 0 is the open reference or stereo, and stimulus n belongs to slider n.

import { attachFader } from "./fader.js";
import { $ } from "./pages.js";
import { Waveform } from "./waveform.js";

const HEARD_S = 1; // of playing, before a stimulus counts as heard
const TICK_MS = 33;
const BANK = 6; // more sliders than this form two banks, which a narrow screen puts one under the other

export class TrialPage {
  #engine;
  #waveform;
  #preference;
  #strips = [];
  #buttons = [$("reference")];
  #draft = null; // the scores, the seconds heard and the time spent; null while no trial is open
  #keep;
  #last;

  constructor(engine, { sliders, preference }) {
    this.#engine = engine;
    this.#preference = preference;
    this.#waveform = new Waveform(engine);
    const banks = document.querySelectorAll(".bank");
    const inFirst = sliders > BANK ? Math.ceil(sliders / 2) : sliders;
    for (let number = 1; number <= sliders; number++) this.#addStrip(number, banks[Number(number > inFirst)]);
    const [first, second] = banks;
    if (sliders > BANK) second.querySelector("output").after(first.querySelector(".labels").cloneNode(true));
    else second.remove();
    $("reference").textContent = preference ? "Stereo" : "Reference";
    this.#buttons.forEach((button, index) => (button.onclick = () => this.#toggle(index)));
    $("pause").onclick = () => this.#toggle(engine.selected);
    $("loop-all").onclick = () => engine.setLoop(0, engine.duration);
    document.addEventListener("keydown", (event) => this.#onKey(event));
    addEventListener("pagehide", () => this.#draft && this.#keep());
    setInterval(() => this.#draft && this.#tick(), TICK_MS);
  }

  blank() {
    const sliders = this.#strips.length;
    return { scores: Array(sliders).fill(null), heard: Array(sliders + 1).fill(0), ms: 0 };
  }

  // Let the listener work on a draft. `keep` is called whenever it is worth keeping for a reload.
  open(buffers, draft, keep) {
    this.#engine.load(buffers);
    this.#draft = draft;
    this.#keep = keep;
    this.#last = { clock: this.#engine.clock, now: performance.now() };
    $("trial").inert = false;
    this.#waveform.draw();
    this.#tick();
    $("reference").focus({ preventScroll: true });
  }

  close(message) {
    this.#engine.pause();
    if (this.#draft) {
      this.#tick();
      this.#keep();
    }
    this.#draft = null;
    $("trial").inert = true;
    $("todo").textContent = message;
  }

  #addStrip(number, bank) {
    const strip = $("strip").content.firstElementChild.cloneNode(true);
    const [button, fader] = [strip.querySelector("button"), strip.querySelector(".fader")];
    button.textContent = number;
    button.setAttribute("aria-label", `Play version ${number}`);
    fader.setAttribute("aria-label", `Rating of version ${number}`);
    attachFader(fader, {
      playing: () => this.#plays(number),
      play: () => this.#select(number),
      score: () => this.#draft?.scores[number - 1],
      rate: (score) => this.#rate(score),
    });
    bank.append(strip);
    this.#strips.push(strip);
    this.#buttons.push(button);
  }

  #plays(index) {
    return this.#engine.playing && this.#engine.selected === index;
  }

  #toggle(index) {
    if (!this.#draft) return;
    this.#tick();
    if (this.#plays(index)) this.#engine.pause();
    else this.#engine.play(index);
    this.#tick();
    this.#keep();
  }

  // The focus follows, so that Space, which presses the focused button, acts on the version just chosen.
  #select(index) {
    this.#buttons[index].focus({ preventScroll: true });
    this.#toggle(index);
  }

  #rate(score) {
    if (!this.#draft || !this.#engine.playing || !this.#engine.selected) return;
    this.#draft.scores[this.#engine.selected - 1] = Math.round(Math.min(Math.max(score, 0), 100));
    this.#tick();
    this.#keep();
  }

  #onKey(event) {
    if (!this.#draft || event.ctrlKey || event.metaKey || event.altKey) return;
    if (event.key === " " && event.target.matches("button:enabled")) return;
    const engine = this.#engine;
    const count = this.#buttons.length;
    const nudge = (by) => this.#rate((this.#draft.scores[engine.selected - 1] ?? 50) + by);
    const select = (index) => event.repeat || index >= count || this.#select(index);
    const action = /^[0-9]$/.test(event.key) ? () => select(Number(event.key) || 10) : {
      r: () => select(0),
      " ": () => select(engine.selected),
      arrowright: () => select((engine.selected + 1) % count),
      arrowleft: () => select((engine.selected + count - 1) % count),
      arrowup: () => nudge(event.shiftKey ? 10 : 1),
      arrowdown: () => nudge(event.shiftKey ? -10 : -1),
      pageup: () => nudge(10),
      pagedown: () => nudge(-10),
      home: () => this.#rate(0),
      end: () => this.#rate(100),
      i: () => engine.setLoop(engine.position, engine.loop[1]),
      o: () => engine.setLoop(engine.loop[0], engine.position),
      l: () => engine.setLoop(0, engine.duration),
    }[event.key.toLowerCase()];
    if (!action) return;
    event.preventDefault();
    action();
  }

  // What still stands between the listener and the next page.
  #todo() {
    const { scores, heard } = this.#draft;
    const open = this.#preference ? "the stereo" : "the reference";
    const unheard = heard.flatMap((seconds, index) => (seconds < HEARD_S ? [index || open] : []));
    const unrated = scores.flatMap((score, index) => (score === null ? [index + 1] : []));
    if (unheard.length) return `Listen to ${unheard.join(", ")}`;
    if (unrated.length) return `Rate ${unrated.join(", ")}`;
    return this.#preference || scores.includes(100) ? "" : "One version is the reference: give at least one 100";
  }

  #tick() {
    const { playing, selected, clock } = this.#engine;
    const now = performance.now();
    if (playing && this.#last.playing) this.#draft.heard[selected] += clock - this.#last.clock;
    this.#draft.ms += now - this.#last.now;
    this.#last = { clock, now, playing };

    this.#waveform.update();
    $("pause").setAttribute("aria-pressed", playing);
    this.#buttons.forEach((button, index) => {
      button.setAttribute("aria-pressed", this.#plays(index));
      button.classList.toggle("heard", this.#draft.heard[index] >= HEARD_S);
      button.parentElement.classList.toggle("playing", this.#plays(index));
    });
    this.#strips.forEach((strip, index) => {
      const score = this.#draft.scores[index];
      const [output, fader] = [strip.querySelector("output"), strip.querySelector(".fader")];
      setText(output, String(score ?? "–"));
      strip.classList.toggle("rated", score !== null);
      fader.style.setProperty("--score", `${score ?? 50}%`);
      fader.setAttribute("aria-disabled", !this.#plays(index + 1));
      fader.setAttribute("aria-valuenow", score ?? 50);
      fader.setAttribute("aria-valuetext", score ?? "not rated");
    });
    const todo = this.#todo();
    setText($("todo"), todo);
    $("next").disabled = todo !== "";
  }
}

// Screen readers announce these elements whenever they are written, changed or not.
function setText(element, text) {
  if (element.textContent !== text) element.textContent = text;
}
