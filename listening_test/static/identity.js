// Who is at the keyboard. The server knows listeners by their codes. The browser only remembers whom to
// suggest, and every visit begins by asking.

import { get, put } from "./api.js";
import { $, kept, show, submitted } from "./pages.js";

const suggestions = (test) => [kept(test.id, sessionStorage), kept(test.id)]; // of this tab, and of this device

async function suggested(test) {
  const [ofTab, ofDevice] = suggestions(test).map((suggestion) => suggestion.get());
  const token = (ofTab ?? ofDevice)?.token;
  if (!token) return null;
  const state = await get(`listeners/${token}`).catch((error) => (error.status === 404 ? null : Promise.reject(error)));
  // Someone who has rated everything and closed the tab has left.
  return !state || state.finished || (state.page > test.trials && !ofTab) ? null : { token, state };
}

async function confirmed(test, { listener, page }) {
  $("resume-code").textContent = listener;
  $("resume-trials").textContent = `${Math.max(page - 1, 0)} of ${test.trials}`;
  show("resume");
  return (await submitted("resume")) !== "new";
}

async function joined(test) {
  $("consent-text").textContent = test.consent;
  const trials = test.trials === 1 ? "comes one trial" : `come ${test.trials} trials`;
  $("outline").textContent = `After a practice round ${trials}. A trial has ${test.sliders} versions. `
    + "Trials are saved as you go, so you can take a break.";
  show("consent");
  await submitted("consent");
  const bytes = crypto.getRandomValues(new Uint8Array(16));
  const token = Array.from(bytes, (byte) => byte.toString(16).padStart(2, "0")).join("");
  return { token, state: await put(`listeners/${token}`, { test: test.id, listener: $("listener").value }) };
}

// Resolves to the token of a session on the server, and its listener's state.
export async function identify(test) {
  let session = await suggested(test);
  if (session && !(await confirmed(test, session.state))) session = null;
  while (!session) {
    session = await joined(test);
    if (session.state.returning && !(await confirmed(test, session.state))) {
      $("code-taken").hidden = false;
      session = null;
    }
  }
  for (const suggestion of suggestions(test)) suggestion.set({ token: session.token });
  return session;
}
