// The course of a test: consent, volume, training, trials and thanks. The server says which page is next.

import { Refusal, get, getBytes, put, showAlert } from "./api.js";
import { Engine } from "./engine.js";
import { TrialPage } from "./trial.js";

const $ = (id) => document.getElementById(id);
const test = await get("test");
const engine = new Engine();
const trialPage = new TrialPage(engine, test.sliders);
let session = JSON.parse(localStorage.getItem(test.id)); // the token, the volume and the open page's draft
const downloads = {};

const keep = () => localStorage.setItem(test.id, JSON.stringify(session));
const mine = (path = "") => `listeners/${session.token}${path}`;

function show(id, step = "") {
  for (const form of document.forms) form.hidden = form.id !== id;
  $("step").textContent = step;
}

// Resolves to the value of the button that was pressed.
function submitted(id) {
  return new Promise((resolve) => ($(id).onsubmit = (event) => resolve(event.submitter?.value)));
}

function stimuli(page) {
  const download = async (_, index) => engine.decode(await getBytes(mine(`/pages/${page}/audio/${index}`)));
  return (downloads[page] ??= Array.from({ length: test.sliders + 1 }, download));
}

async function consent() {
  $("consent-text").textContent = test.consent;
  const trials = test.trials === 1 ? "one trial" : `${test.trials} trials`;
  $("outline").textContent = `After a practice round come ${trials} of ${test.sliders} versions each. `
    + "Every trial is saved as you go, so you can take a break.";
  show("consent");
  await submitted("consent");
  const bytes = crypto.getRandomValues(new Uint8Array(16));
  session = { token: Array.from(bytes, (byte) => byte.toString(16).padStart(2, "0")).join("") };
  keep();
  return put(mine(), { test: test.id, listener: $("listener").value });
}

// The state of the listener who last used this browser, if that is who is here.
async function resume() {
  if (!session) return null;
  const state = await get(mine()).catch((error) => (error.status === 404 ? null : Promise.reject(error)));
  if (!state || state.page > test.trials) return state;
  const who = state.listener ? `Listener ${state.listener} has` : "A listener on this device has";
  $("resume-text").textContent = `${who} saved ${Math.max(state.page - 1, 0)} of ${test.trials} trials.`;
  show("resume");
  return (await submitted("resume")) === "new" ? null : state;
}

async function setVolume() {
  show("volume", "Volume");
  $("level").oninput = () => {
    engine.volumeDb = $("level").valueAsNumber;
    $("level-text").textContent = `${$("level").value} dB`;
  };
  $("level").oninput();
  engine.load([await stimuli(0)[0]]);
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
  await put(mine("/answers"), { volume_db: $("level").valueAsNumber, device_rate: Engine.deviceRate() });
  session.volumeDb = $("level").valueAsNumber;
  keep();
}

async function rate(page) {
  trialPage.close("Loading…");
  $("training-note").hidden = page > 0;
  $("progress").value = Math.max(page - 1, 0);
  show("trial", page ? `Trial ${page} of ${test.trials}` : "Training");
  if (session.draft?.page !== page) session.draft = { page, ...trialPage.blank() };
  trialPage.open(await Promise.all(stimuli(page)), session.draft, keep);
  delete downloads[page];
  if (page < test.trials) stimuli(page + 1); // ready by the time this one is rated
  await submitted("trial");
  trialPage.close("Saving…");
  showAlert("");
  try {
    return await put(mine(`/pages/${page}`), { scores: session.draft.scores, time_ms: Math.round(session.draft.ms) });
  } catch (error) {
    if (error.status !== 409) throw error;
    showAlert(error.message);
    return get(mine());
  }
}

async function finish() {
  $("progress").value = test.trials;
  show("comments", "Done");
  await submitted("comments");
  if ($("comment").value) await put(mine("/answers"), { comment: $("comment").value });
  localStorage.removeItem(test.id);
  show("thanks", "Done");
  await submitted("thanks");
  location.reload();
}

document.addEventListener("submit", (event) => event.preventDefault());
document.title = $("title").textContent = test.title;
$("question").textContent = test.question;
$("progress").max = test.trials;
try {
  let state = (await resume()) ?? (await consent());
  if (session.volumeDb === undefined) await setVolume();
  engine.volumeDb = session.volumeDb;
  while (state.page <= test.trials) state = await rate(state.page);
  await finish();
} catch (error) {
  const cause = error instanceof Refusal ? error.message : `The page has stopped (${error.message}).`;
  showAlert(`${cause} Trials that were saved are safe. Please tell the person running the test.`);
}
