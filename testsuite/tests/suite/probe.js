// Is appended to a report by its tests, which use these to act as a user would and to write down what they then see.
/* exported probe, all, texts, note, isInView, press, type, pick, visit, cell */
"use strict";

const notes = [];
const all = (selector) => [...document.querySelectorAll(selector)];
const texts = (selector) => all(selector).map((found) => found.textContent.trim());
const note = (what, seen) => notes.push(`${what}: ${Array.isArray(seen) ? seen.join(" | ") : seen}`);

/** Whether an element is what lies at its own place on the screen. */
function isInView(element) {
  const { left, top, width, height } = element.getBoundingClientRect();
  return element.contains(document.elementFromPoint(left + Math.min(width / 2, 20), top + height / 2));
}

function press(element, key) {
  element.dispatchEvent(new KeyboardEvent("keydown", { key, bubbles: true }));
}

function type(selector, text) {
  const [field] = all(selector);
  field.value = text;
  field.dispatchEvent(new Event("input"));
  return field;
}

/** Picks an option of a list. As in a browser, the one that is selected already makes no event. */
function pick(selector, text) {
  const option = all(`${selector} option`).find((found) => found.text === text);
  if (option.selected) return;
  option.selected = true;
  option.parentElement.dispatchEvent(new Event("change"));
}

/** Goes to an address within the page. */
function visit(hash) {
  history.replaceState(null, "", hash);
  window.dispatchEvent(new Event("hashchange"));
}

/** The line of a column that starts so. */
function cell(position, start) {
  return all(`.line[data-position="${position}"]`).find((line) => line.textContent.trim().startsWith(start));
}

function probe(steps) {
  try {
    steps();
  } catch (error) {
    note("the steps stopped", error);
  }
  document.body.appendChild(document.createElement("output")).textContent = `${notes.join("\n")}\n`;
}
