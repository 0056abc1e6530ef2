// Shows one function at a time, with a column for each pass. Text from the IR is only ever set as text.
/* global drawGraph */
"use strict";

/**
 * @typedef {{input: string, titles: string[], functions: [string, boolean][], failure: [?string, string] | null}} Index
 * @typedef {{value: string, definition: number, path: number[]}} Bypass
 * @typedef {{names: string[], successors: number[][], dominators: (?number)[], bypass: ?Bypass}} Graph
 * @typedef {{text: string, added: number[], removed: number[], origins: number[][], graph: ?Graph}} Column
 * @typedef {(name: string) => string} Identify Gives a value the same key in every column, whatever its number there.
 */

/** A string, which is skipped; or a value, a global or a label. */
const TOKEN = /([%@](?:"[^"]*"|[-\w.$]+)|^(?:"[^"]*"|[-\w.$]+)(?=:$))|"[^"]*"/g;
/** A larger graph is drawn only when it is opened. */
const MOST_BLOCKS_OPEN = 12;

const [indexBlock, ...functionBlocks] = document.querySelectorAll('script[type="application/json"]');
/** @type {Index} */
const index = JSON.parse(indexBlock.textContent ?? "");
const byId = (/** @type {string} */ id) => /** @type {HTMLElement} */ (document.getElementById(id));
const picker = /** @type {HTMLSelectElement} */ (byId("functions"));
const searchBox = /** @type {HTMLInputElement} */ (byId("search"));

/** @type {Map<string, (HTMLElement | SVGElement)[]>} The places where each value of the shown function stands. */
const mentions = new Map();
/** @type {string | undefined} */
let followed;

/**
 * @param {string} tag
 * @param {string} className
 * @param {(Node | string)[]} children
 * @returns {HTMLElement}
 */
function make(tag, className, ...children) {
  const element = document.createElement(tag);
  if (className) element.className = className;
  element.append(...children);
  return element;
}

/**
 * @template {HTMLElement | SVGElement} T
 * @param {T} element
 * @param {string} key
 * @returns {T}
 */
function mention(element, key) {
  element.dataset.value = key;
  if (key === followed) element.classList.add("followed");
  if (!mentions.get(key)?.push(element)) mentions.set(key, [element]);
  return element;
}

/**
 * Marks a value in every column, and brings it into view in those that were not clicked.
 * @param {HTMLElement | SVGElement} clicked
 */
function follow(clicked) {
  for (const element of mentions.get(followed ?? "") ?? []) element.classList.remove("followed");
  followed = clicked.dataset.value === followed ? undefined : clicked.dataset.value;
  const inView = new Set([clicked.closest(".code")]);
  for (const element of mentions.get(followed ?? "") ?? []) {
    element.classList.add("followed");
    const [code, section] = [element.closest(".code"), element.closest("section")];
    if (code && section && !inView.has(code)) {
      inView.add(code);
      const [offset, height] = [element.getBoundingClientRect().top - section.offsetTop, section.clientHeight];
      if (offset < 40 || offset > height - 20) section.scrollTop += offset - height / 3;
    }
  }
}

/**
 * @param {Column} column
 * @param {number[]} removed
 * @param {Identify} identify
 * @returns {HTMLElement}
 */
function showCode(column, removed, identify) {
  const code = make("div", "code");
  for (const text of column.text.split("\n")) {
    const line = make("div", text.endsWith(":") ? "label" : "");
    let end = 0;
    for (const { 1: name, index: start } of text.matchAll(TOKEN)) {
      if (!name) continue;
      line.append(text.slice(end, start), mention(make("span", "", name), identify(/^[%@]/.test(name) ? name : `%${name}`)));
      end = start + name.length;
    }
    line.append(text.slice(end));
    code.append(line);
  }
  const lines = [...code.children];
  for (const at of column.added) lines[at].classList.add("added");
  for (const at of removed) lines[at].classList.add("removed");
  return code;
}

/**
 * @param {Graph} graph
 * @param {Identify} identify
 * @returns {HTMLElement}
 */
function showGraphs({ names, successors, dominators, bypass }, identify) {
  /** @type {(title: string, edges: number[][], marked: ?Bypass) => HTMLElement} */
  const figure = (title, edges, marked) => {
    const details = make("details", "", make("summary", "", title));
    const draw = () => {
      if (details.querySelector("svg")) return;
      const drawing = drawGraph(names, edges);
      drawing.nodes.forEach((node, at) => mention(node, identify(names[at])));
      if (marked) {
        const next = new Map(marked.path.map((block, at) => [block, marked.path[at + 1]]));
        drawing.nodes[marked.definition].classList.add("definition");
        for (const block of marked.path) drawing.nodes[block].classList.add("bypass");
        for (const edge of drawing.edges) edge.element.classList.toggle("bypass", next.get(edge.from) === edge.to);
      }
      details.append(drawing.svg);
    };
    details.addEventListener("toggle", draw);
    if (details.toggleAttribute("open", marked !== null || (names.length > 1 && names.length <= MOST_BLOCKS_OPEN))) draw();
    return details;
  };
  const children = names.map(() => /** @type {number[]} */ ([]));
  dominators.forEach((parent, block) => parent !== null && children[parent].push(block));
  const graphs = make("div", "graphs", figure("CFG", successors, bypass), figure("Dominator tree", children, null));
  if (bypass) {
    graphs.append(make("p", "", `The red path uses ${bypass.value} without computing it; ${names[bypass.definition]} does that.`));
  }
  return graphs;
}

/** @param {number} position */
function show(position) {
  /** @type {(?Column)[]} */
  const columns = JSON.parse(functionBlocks[position].textContent ?? "");
  mentions.clear();
  followed = undefined;
  /** @type {Map<string, string>} */
  let earlier = new Map();
  const sections = columns.map((column, at) => {
    const failed = index.failure && at === columns.length - 1 ? " failed" : "";
    /** @type {(remark: string) => HTMLElement} */
    const heading = (remark) => make("h2", "", index.titles[at], make("small", "", remark));
    if (!column) return make("section", `unchanged${failed}`, heading(failed ? "failed" : "no change"));
    const inherited = earlier;
    const keys = new Map(column.origins.map(([now, then]) => [`%${now}`, inherited.get(`%${then}`) ?? `${then} in ${inherited.get("")}`]));
    earlier = keys.set("", String(at));
    /** @type {Identify} */
    const identify = (name) => (/^%\d+$/.test(name) ? (keys.get(name) ?? `${name.slice(1)} in ${at}`) : name);
    const counts = `+${column.added.length} −${column.removed.length}`;
    return make(
      "section",
      failed,
      heading(column.text === "" ? "not in the module" : at === 0 ? "" : counts),
      column.graph ? showGraphs(column.graph, identify) : "",
      showCode(column, columns.slice(at + 1).find((later) => later)?.removed ?? [], identify),
    );
  });
  byId("columns").replaceChildren(...sections);
  if (index.functions[position][0] === index.failure?.[0]) sections.at(-1)?.scrollIntoView();
  picker.value = String(position);
}

/** Shows the function that the address names, else the one that failed, else the first that changed. */
function showChosen() {
  const named = new URLSearchParams(location.hash.slice(1)).get("function");
  const candidates = [named, index.failure?.[0]].map((wanted) => index.functions.findIndex(([name]) => name === wanted));
  candidates.push(index.functions.findIndex(([, isChanged]) => isChanged));
  if (index.functions.length > 0) show(candidates.find((position) => position >= 0) ?? 0);
  else byId("columns").textContent = "The module defines no function.";
}

const options = index.functions.map(([name, isChanged], position) => {
  const option = new Option(name, String(position));
  option.title = name;
  option.className = name === index.failure?.[0] ? "failed" : isChanged ? "" : "unchanged";
  return option;
});

function listMatches() {
  picker.replaceChildren();
  const wanted = searchBox.value.toLowerCase();
  for (const option of options) if (option.text.toLowerCase().includes(wanted)) picker.append(option);
}

document.title = `${index.input} – irpipe`;
byId("input").textContent = index.input;
if (index.failure) {
  const [headline, ...rest] = index.failure[1].trimEnd().split("\n");
  byId("headline").textContent = headline;
  byId("report").textContent = rest.join("\n");
  byId("failure").hidden = false;
}
searchBox.addEventListener("input", listMatches);
picker.addEventListener("change", () => {
  location.hash = String(new URLSearchParams({ function: index.functions[Number(picker.value)][0] }));
});
window.addEventListener("hashchange", showChosen);
byId("columns").addEventListener("click", ({ target }) => {
  const clicked = target instanceof Element ? target.closest("[data-value]") : null;
  if (clicked instanceof HTMLElement || clicked instanceof SVGElement) follow(clicked);
});
listMatches();
showChosen();
