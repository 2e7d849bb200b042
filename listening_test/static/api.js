// Requests to the server. One that fails for a passing reason is shown, and repeated until it succeeds.

const RETRY_MS = 1000;
const TIMEOUT_MS = { GET: 120000, PUT: 10000 };
const failing = new Set();

export class Refusal extends Error {
  constructor(status, message) {
    super(message);
    this.status = status;
  }
}

export function showAlert(message) {
  const alert = document.getElementById("alert");
  alert.textContent = message;
  alert.hidden = !message;
}

async function send(method, path, body, read, warning) {
  const attempt = Symbol();
  for (;;) {
    try {
      const response = await fetch(`api/${path}`, {
        method,
        body: body && JSON.stringify(body),
        headers: body && { "Content-Type": "application/json" },
        signal: AbortSignal.timeout(TIMEOUT_MS[method]),
      });
      if (response.status < 500) {
        const content = await (response.ok ? read(response) : response.json());
        if (failing.delete(attempt) && !failing.size) showAlert("");
        if (response.ok) return content;
        throw new Refusal(response.status, content.error);
      }
    } catch (error) {
      if (error instanceof Refusal) throw error;
    }
    failing.add(attempt);
    showAlert(warning);
    await new Promise((resolve) => setTimeout(resolve, RETRY_MS));
  }
}

const NOT_LOADED = "The server does not answer. Trying again…";
const NOT_SAVED = "Not saved yet: the server does not answer. Keep this page open. Trying again…";

export const get = (path) => send("GET", path, undefined, (response) => response.json(), NOT_LOADED);
export const getBytes = (path) => send("GET", path, undefined, (response) => response.arrayBuffer(), NOT_LOADED);
export const put = (path, body) => send("PUT", path, body, (response) => response.json(), NOT_SAVED);
