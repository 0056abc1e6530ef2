// Picks the function to show, and keeps the address in step: `#function=@f&value=%7&after=2`.
/* global byId, Figure, Table, Timeline */
"use strict";

/**
 * @typedef {"unchanged" | "changed" | "failed"} Fate
 * @typedef {{input: string, titles: string[], functions: [string, Fate][], failure: [?string, string] | null}} Index
 */

/** A function with more rows opens folded. */
const MOST_ROWS_UNFOLDED = 120;

const [indexBlock, ...functionBlocks] = document.querySelectorAll('script[type="application/json"]');
/** @type {Index} */
const index = JSON.parse(indexBlock.textContent ?? "");
const picker = /** @type {HTMLSelectElement} */ (byId("functions"));
const searchBox = /** @type {HTMLInputElement} */ (byId("search"));
const passChooser = /** @type {HTMLSelectElement} */ (byId("pass"));
const foldSwitch = /** @type {HTMLInputElement} */ (byId("fold"));
const valueBox = /** @type {HTMLInputElement} */ (byId("value"));
const figure = new Figure();

/** The position of the function that is shown. */
let shown = -1;
/** @type {Table | undefined} */
let table;

/** @param {string} message */
function say(message) {
  byId("message").textContent = message;
}

/**
 * @param {Record<string, string>} more What the address holds besides the function.
 * @param {"pushState" | "replaceState"} how
 */
function setAddress(more, how) {
  history[how](null, "", `#${new URLSearchParams({ function: index.functions[shown][0], ...more })}`);
}

/** @param {number} position */
function show(position) {
  const [name, fate] = index.functions[position];
  const timeline = new Timeline(JSON.parse(functionBlocks[position].textContent ?? ""), index.titles);
  shown = position;
  byId("function").textContent = name;
  byId("view").hidden = false;
  say("");
  figure.close();
  listMatches();
  table = new Table(timeline, fate === "failed");

  const passes = timeline.versions.slice(1).map((version) => new Option(version.title, String(version.position)));
  passChooser.replaceChildren(new Option("any pass", "-1"), ...passes);
  foldSwitch.checked = fate !== "unchanged" && timeline.rows.length > MOST_ROWS_UNFOLDED;
  valueBox.value = "";
  choosePass();
  if (fate === "failed") showFault(table);
}

/** @param {Table} table */
function showFault(table) {
  const last = index.titles.length - 1;
  const place = table.timeline.placeOf(last);
  const version = table.timeline.versions[place];
  if (version?.graph?.bypass) figure.open(version, "CFG");
  table.goToColumn(last);
  const [first] = version?.faults ?? [];
  if (!first) return;
  const [line, message] = first;
  say(message);
  table.goTo(table.timeline.rowOf(place, line));
}

function choosePass() {
  const position = Number(passChooser.value);
  table?.choose(position, foldSwitch.checked);
  if (position >= 0) table?.goToColumn(position);
  byId("count").textContent = "";
}

/**
 * Marks a value in every column, and goes to its definition.
 * @param {string} name
 * @param {number} position Of the pass after which it is spelt so.
 */
function follow(name, position) {
  const place = table?.timeline.placeOf(position) ?? -1;
  if (!table || place < 0) return say(`No column ${position} shows ${index.functions[shown][0]}.`);
  const version = table.timeline.versions[place];
  const line = version.definitionOf(name);
  if (line < 0 && !version.lines.some((text) => text.includes(name))) {
    return say(`There is no ${name} in the column of ${version.title}.`);
  }
  table.followed = table.timeline.trace(name, place);
  const hasGuess = table.followed.some((spelling) => spelling?.isGuess);
  say(hasGuess ? "A dashed mark is a guess: only the text is known of what a pass on the way there did." : "");
  valueBox.value = name;
  table.mark();
  if (line >= 0) table.goTo(table.timeline.rowOf(place, line));
  setAddress({ value: name, after: String(position) }, "replaceState");
}

function stopFollowing() {
  if (!table) return;
  table.followed = [];
  table.mark();
  valueBox.value = "";
  say("");
  setAddress({}, "replaceState");
}

/**
 * Acts on a name or on a button of a heading.
 * @param {EventTarget | null} target
 */
function activate(target) {
  if (!(target instanceof Element) || !table) return;
  const position = Number(target.closest("[data-position]")?.getAttribute("data-position"));
  const name = target.closest("[data-name]")?.getAttribute("data-name");
  const action = target.getAttribute("data-action");
  if (name) follow(name, position);
  if (action === "widen") table.widen(position);
  if (action === "CFG" || action === "Dominators") {
    figure.open(table.timeline.versions[table.timeline.placeOf(position)], action);
    table.goToColumn(position);
    table.draw();
  }
}

/** Shows the function that the address names, else the one that is blamed, else the first that changed. */
function showAddress() {
  const address = new URLSearchParams(location.hash.slice(1));
  const named = address.get("function")?.trim();
  const wanted = named ? [named, `@${named}`, `@"${named}"`] : [index.failure?.[0]];
  let position = index.functions.findIndex(([name]) => wanted.includes(name));
  if (position < 0 && (named || index.functions.length === 0)) {
    shown = -1;
    table = undefined;
    byId("view").hidden = true;
    byId("function").textContent = "";
    listMatches();
    return say(named ? `The module has no function ${named}.` : "The module defines no function.");
  }
  if (position < 0) position = index.functions.findIndex(([, fate]) => fate === "failed");
  if (position < 0) position = index.functions.findIndex(([, fate]) => fate === "changed");
  show(Math.max(position, 0));
  const value = address.get("value");
  if (value) follow(value, Number(address.get("after")));
}

const options = index.functions.map(([name, fate], position) =>
  Object.assign(new Option(name, String(position)), { title: name, className: fate }),
);

/** Lists the functions that the search finds. Only the one that is shown is selected, if it is among them. */
function listMatches() {
  const wanted = searchBox.value.trim().toLowerCase();
  const matches = options.filter((option) => option.text.toLowerCase().includes(wanted));
  const isListed = matches.length === picker.length && matches.every((option) => option.isConnected);
  if (!isListed) {
    picker.replaceChildren();
    for (const option of matches) picker.append(option);
  }
  picker.value = String(shown);
}

function listenToNavigation() {
  // Arrow keys pass over many functions, and the browser's Back should not have to.
  let isByKeyboard = false;
  picker.addEventListener("keydown", () => (isByKeyboard = true));
  picker.addEventListener("pointerdown", () => (isByKeyboard = false));
  picker.addEventListener("change", () => {
    show(Number(picker.value));
    setAddress({}, isByKeyboard ? "replaceState" : "pushState");
  });
  searchBox.addEventListener("input", listMatches);
  searchBox.addEventListener("keydown", ({ key }) => {
    if (key !== "Enter" || picker.length === 0) return;
    show(Number(picker.options[0].value));
    setAddress({}, "pushState");
  });
  window.addEventListener("hashchange", showAddress);
}

function listenToView() {
  passChooser.addEventListener("change", () => {
    choosePass();
    table?.goToChange("next");
  });
  foldSwitch.addEventListener("change", choosePass);
  byId("next").addEventListener("click", () => table?.goToChange("next"));
  byId("previous").addEventListener("click", () => table?.goToChange("previous"));
  valueBox.addEventListener("keydown", ({ key }) => {
    const typed = valueBox.value.trim();
    if (key !== "Enter") return;
    if (typed === "") stopFollowing();
    else follow(/^[%@]/.test(typed) ? typed : `%${typed}`, Math.max(Number(passChooser.value), 0));
  });
  byId("view").addEventListener("click", ({ target }) => activate(target));
  byId("table").addEventListener("scroll", () => table?.draw());
  new ResizeObserver(() => table?.draw()).observe(byId("table"));
  document.addEventListener("keydown", ({ key, target, ctrlKey, metaKey }) => {
    const isTyping = target instanceof HTMLSelectElement || target === searchBox || target === valueBox;
    if (key === "Escape") stopFollowing();
    if (isTyping || ctrlKey || metaKey) return;
    if (key === "Enter" && target instanceof HTMLSpanElement) activate(target);
    if (key === "n") table?.goToChange("next");
    if (key === "p") table?.goToChange("previous");
  });
}

document.title = `${index.input} – irpipe`;
byId("input").textContent = index.input;
if (index.failure) {
  const [headline, ...rest] = index.failure[1].trimEnd().split("\n");
  byId("headline").textContent = headline;
  byId("report").textContent = rest.join("\n");
  byId("failure").hidden = false;
}
listenToNavigation();
listenToView();
showAddress();
