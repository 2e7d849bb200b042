// The course of a test: consent, volume, training, trials and thanks. The server says which page is next.

import { Refusal, get, getBytes, put, showAlert } from "./api.js";
import { Engine } from "./engine.js";
import { identify } from "./identity.js";
import { $, kept, show, submitted } from "./pages.js";
import { TooFewOutputs, requireOutputs, setUpSpeakers } from "./speakers.js";
import { decode } from "./stimulus.js";
import { TrialPage } from "./trial.js";

document.addEventListener("submit", (event) => event.preventDefault());
// Back would otherwise bring a page to life with its last listener still on it.
addEventListener("pageshow", (event) => event.persisted && location.reload());

const test = await get("test");
const engine = new Engine();
const trialPage = new TrialPage(engine, test);
const downloads = {};
let session; // the token, and the listener's state when it began
let routing = null; // of loudspeakers

const mine = (path = "") => `listeners/${session.token}${path}`;
// What is not on the server yet is kept under the listener's own name, where no other tab writes.
const own = (what) => kept(`${test.id}/${session.state.id}/${what}`);

// One file after another, so that a save never waits for a free connection.
async function download(page) {
  const files = [];
  while (files.length <= test.sliders) files.push(await getBytes(mine(`/pages/${page}/audio/${files.length}`)));
  return files;
}

// The sound device may have been unplugged since the rig was checked.
const requireRig = () => routing && requireOutputs(Math.max(...routing) + 1);

async function setVolume() {
  $("volume-code").textContent = session.state.listener;
  show("volume", "Volume");
  $("level").oninput = () => {
    engine.volumeDb = $("level").valueAsNumber;
    $("level-text").textContent = `${$("level").value} dB`;
  };
  $("level").oninput();
  const page = Math.min(session.state.page, test.trials);
  engine.load([decode(await getBytes(mine(`/pages/${page}/audio/0`)))]);
  downloads[page] = download(page);
  $("volume-play").disabled = false;
  $("volume-play").onclick = () => {
    if (engine.playing) engine.pause();
    else engine.play();
    $("volume-play").textContent = engine.playing ? "Pause" : "Play";
    $("volume-play").setAttribute("aria-pressed", engine.playing);
    $("volume-next").disabled = false;
  };
  await submitted("volume");
  engine.pause();
  await put(mine("/answers"), { volume_db: $("level").valueAsNumber, device_rate: Engine.device().rate });
  own("volume").set($("level").valueAsNumber);
}

// Resolves to the listener's next state, or to null if the server refused the scores.
async function save(page, { scores, ms }) {
  trialPage.close("Saving…");
  showAlert("");
  try {
    return await put(mine(`/pages/${page}`), { scores, time_ms: Math.round(ms) }, () => trialPage.close("Not saved yet"));
  } catch (error) {
    if (error.status !== 409) {
      showAlert(`Not saved. ${error.message} Please tell the person running the test.`);
      return null;
    }
    show("conflict");
    await submitted("conflict");
    return get(mine());
  }
}

async function rate(page) {
  trialPage.close("Loading…");
  $("training-note").hidden = page > 0;
  $("progress").value = Math.max(page - 1, 0);
  show("trial", page ? `Trial ${page} of ${test.trials}` : "Training");
  requireRig();
  engine.load([]); // so that two trials' audio is never in memory at once
  const files = await (downloads[page] ?? download(page));
  delete downloads[page];
  const buffers = files.map(decode);
  if (page < test.trials) {
    downloads[page + 1] = download(page + 1); // ready by the time this one is rated
    downloads[page + 1].catch(() => {}); // a refusal is shown when that page is reached
  }
  const unsaved = own(page);
  const draft = unsaved.get() ?? trialPage.blank();
  let state = null;
  while (!state) {
    trialPage.open(buffers, draft, () => unsaved.set(draft));
    await submitted("trial");
    requireRig();
    state = await save(page, draft);
  }
  unsaved.set(null);
  return state;
}

async function comment() {
  const unsaved = own("comment");
  show("comments", "Done");
  $("comment").value = unsaved.get() ?? "";
  $("comment").oninput = () => unsaved.set($("comment").value);
  await submitted("comments");
  await put(mine("/answers"), { comment: $("comment").value });
  unsaved.set(null);
  $("comments").reset();
}

async function run() {
  if (test.speakers) routing = await setUpSpeakers(engine, test);
  session = await identify(test);
  let { state } = session;
  $("code").textContent = state.listener;
  $("who").hidden = false;
  if (state.page <= test.trials) {
    const outputs = routing?.map((output, index) => `${test.speakers[index].name}=${output + 1}`);
    if (outputs) await put(mine("/answers"), { routing: outputs.join(" ") });
    if (own("volume").get() === null) await setVolume();
    engine.volumeDb = own("volume").get();
  }
  while (state.page <= test.trials) state = await rate(state.page);
  $("progress").value = test.trials;
  if (!state.finished) await comment();
  $("who").hidden = true;
  show("thanks", "Done");
  await submitted("thanks");
  location.reload();
}

document.title = $("title").textContent = test.title;
document.body.classList.add(test.preference ? "preference" : "mushra", test.speakers ? "speakers" : "headphones");
$("question").textContent = test.question;
$("progress").max = test.trials;
$("break").onclick = () => location.reload();
try {
  await run();
} catch (error) {
  trialPage.close("");
  const expected = error instanceof Refusal || error instanceof TooFewOutputs;
  $("stopped-text").textContent = expected ? error.message : `The page has stopped (${error.message}).`;
  show("stopped");
  await submitted("stopped");
  location.reload();
}
