// Showing one of the page's forms at a time, and what the browser remembers between visits.

export const $ = (id) => document.getElementById(id);

// Shows a form, emptied of whatever the browser kept in it, and puts the keyboard's focus there.
export function show(id, step = "") {
  for (const form of document.forms) form.hidden = form.id !== id;
  $(id).reset();
  $("step").textContent = step;
  $(id).querySelector("[data-focus]")?.focus();
}

// Resolves to the value of the button that was pressed.
export function submitted(id) {
  return new Promise((resolve) => ($(id).onsubmit = (event) => resolve(event.submitter?.value)));
}

// A value in one of the browser's stores. Setting null removes it.
export function kept(key, storage = localStorage) {
  return {
    get: () => JSON.parse(storage.getItem(key)),
    set: (value) => (value === null ? storage.removeItem(key) : storage.setItem(key, JSON.stringify(value))),
  };
}
