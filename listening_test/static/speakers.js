// The experimenter's page for a loudspeaker rig: which output feeds which speaker, checked by ear.

import { getBytes, showAlert } from "./api.js";
import { Engine } from "./engine.js";
import { $, kept, show, submitted } from "./pages.js";
import { decode } from "./stimulus.js";

const TURN_MS = 1500;
const VOLUME_DB = -10; // where the listener's volume starts

export class TooFewOutputs extends Error {
  constructor(needed, found) {
    super(`This test needs ${needed} outputs, and this browser finds ${found} on the sound device. `
      + "Nothing is played, since it would be folded down. Make a device with enough outputs the "
      + "system's default, or try another browser, and reload the page.");
  }
}

// Throws unless the sound device has this many outputs, and returns how many it has.
export function requireOutputs(needed) {
  const { outputs } = Engine.device();
  if (outputs < needed) throw new TooFewOutputs(needed, outputs);
  return outputs;
}

async function check(engine, speakers, routing, outputs) {
  let turn = 0; // counts requests to play, so that a later one ends an earlier one
  const rows = speakers.map(({ name, label, place }, index) => {
    const row = $("speaker").content.firstElementChild.cloneNode(true);
    const [button, select] = [row.querySelector("button"), row.querySelector("select")];
    button.textContent = label;
    row.querySelector("span").textContent = [name, place].filter(Boolean).join(", ");
    select.setAttribute("aria-label", `Output for ${label}`);
    for (let output = 0; output < outputs; output++) {
      select.add(new Option(`Output ${output + 1}`, output, output === routing[index]));
    }
    button.onclick = () => play(button.getAttribute("aria-pressed") === "true" ? [] : [index]);
    select.onchange = reroute;
    return { row, button, select };
  });
  const chosen = () => rows.map(({ select }) => Number(select.value));

  function reroute() {
    const twice = chosen().find((output, index, all) => all.indexOf(output) < index);
    $("speakers-problem").textContent = twice === undefined ? "" : `Output ${twice + 1} is used twice.`;
    $("speakers-next").disabled = twice !== undefined;
    engine.route(chosen());
  }

  function announce(index) {
    $("speaker-now").textContent = speakers[index]?.label ?? "";
    rows.forEach(({ button }, row) => button.setAttribute("aria-pressed", row === index));
  }

  async function play(indices) {
    const mine = ++turn;
    for (const index of indices) {
      const noise = decode(await getBytes(`speakers/${index}`));
      if (turn !== mine) return;
      engine.load([noise]);
      engine.play();
      const began = engine.clock;
      announce(index);
      await new Promise((resolve) => setTimeout(resolve, TURN_MS));
      if (turn !== mine) return;
      // Firefox counts outputs that it then fails to open, and only its clock shows that.
      showAlert(engine.clock > began ? "" : `The browser has not opened the device's ${outputs} outputs, `
        + "so nothing sounds. Try another browser or sound driver.");
    }
    engine.pause();
    announce(null);
  }

  $("speaker-rows").replaceChildren(...rows.map(({ row }) => row));
  $("speakers-play").onclick = () => play($("speaker-now").textContent ? [] : [...speakers.keys()]);
  engine.volumeDb = VOLUME_DB;
  show("speakers", "Loudspeakers");
  reroute();
  await submitted("speakers");
  play([]);
  return chosen();
}

// Routes the engine, and resolves to each speaker's output, from zero. The routing belongs to this computer,
// so the browser keeps it, and it is checked again whenever the number of outputs has changed.
export async function setUpSpeakers(engine, test) {
  const outputs = requireOutputs(test.speakers.length);
  const rig = kept(`${test.id}/rig`);
  let { routing, checkedWith } = rig.get() ?? {};
  if (!routing || Math.max(...routing) >= outputs) routing = [...test.speakers.keys()];
  if (checkedWith !== outputs) {
    routing = await check(engine, test.speakers, routing, outputs);
    rig.set({ routing, checkedWith: outputs });
  }
  engine.route(routing);
  $("recheck").hidden = false;
  $("recheck").onclick = () => {
    rig.set({ routing });
    location.reload();
  };
  return routing;
}
