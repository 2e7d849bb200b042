// Requests to the server. One that fails for a passing reason is shown, and repeated until it succeeds.

const RETRY_MS = 1000;
const TIMEOUT_MS = { GET: 120000, PUT: 10000 };
const warnings = new Map(); // of the requests that are being repeated, oldest first

export class Refusal extends Error {
  constructor(status, message) {
    super(message);
    this.status = status;
  }
}

export function showAlert(message) {
  const alert = document.getElementById("alert");
  if (alert.textContent !== message) alert.textContent = message;
  alert.hidden = !message;
}

// The server gives its reason as JSON, but a proxy in front of it may not.
async function reason(response) {
  const content = await response.json().catch(() => ({}));
  return content.error ?? `The server answered with error ${response.status}.`;
}

async function send(method, path, body, read, warn) {
  const request = Symbol();
  const showLatest = () => showAlert([...warnings.values()].at(-1) ?? "");
  try {
    for (;;) {
      let cause = "The server does not answer.";
      try {
        const response = await fetch(`api/${path}`, {
          method,
          body: body && JSON.stringify(body),
          headers: body && { "Content-Type": "application/json" },
          signal: AbortSignal.timeout(TIMEOUT_MS[method]),
        });
        if (response.ok) return await read(response);
        cause = await reason(response);
        if (response.status < 500) throw new Refusal(response.status, cause);
      } catch (error) {
        if (error instanceof Refusal) throw error;
      }
      warnings.set(request, `${warn(cause)} Trying again…`);
      showLatest();
      await new Promise((resolve) => setTimeout(resolve, RETRY_MS));
    }
  } finally {
    if (warnings.delete(request)) showLatest();
  }
}

export const get = (path) => send("GET", path, undefined, (response) => response.json(), String);
export const getBytes = (path) => send("GET", path, undefined, (response) => response.arrayBuffer(), String);

// `onDelay` is called whenever an attempt has failed.
export function put(path, body, onDelay = () => {}) {
  return send("PUT", path, body, (response) => response.json(), (cause) => {
    onDelay();
    return `Not saved yet, so keep this page open. ${cause}`;
  });
}
