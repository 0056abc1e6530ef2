// Shows the versions of a function side by side. Only the rows in sight are elements, so any size opens at once.
/* global byId, make, fold */
/* exported Table */
"use strict";

/** A string, which is skipped; or a value, a global or a label. */
const TOKEN = /([%@](?:"[^"]*"|[-\w.$]+)|^(?:"[^"]*"|[-\w.$]+)(?=:$))|"[^"]*"/g;
/** As in `page.css`. */
const ROW_HEIGHT = 18;
/** This many rows are kept ready past each edge, so that scrolling shows no gap and Tab finds a next value. */
const SPARE_ROWS = 20;
const NARROWEST_COLUMN = 340;
/** A column is widened to its longest line, but to no more letters than this. */
const MOST_LETTERS = 200;

/**
 * @param {string} text
 * @returns {(HTMLElement | string)[]} The line, with an element that can be clicked or tabbed to for each name.
 */
function withNames(text) {
  const parts = [];
  let end = 0;
  for (const { 1: spelt, index: start } of text.matchAll(TOKEN)) {
    if (!spelt) continue;
    const name = make("span", "", spelt);
    name.dataset.name = /^[%@]/.test(spelt) ? spelt : `%${spelt}`;
    name.tabIndex = 0;
    parts.push(text.slice(end, start), name);
    end = start + spelt.length;
  }
  return [...parts, text.slice(end)];
}

/**
 * @param {Version} version
 * @param {number | undefined} line
 * @returns {HTMLElement}
 */
function showLine(version, line) {
  if (line === undefined) return make("div", "absent");
  const text = version.lines[line];
  const note = version.notes.get(line);
  const cell = make("div", "line", note ? make("mark", "", note) : "", ...withNames(text));
  cell.dataset.position = String(version.position);
  cell.title = [version.faults.get(line), note, text.trim()].filter(Boolean).join("\n");
  cell.classList.toggle("label", text.endsWith(":"));
  cell.classList.toggle("added", version.added.has(line));
  cell.classList.toggle("removed", version.removedNext.has(line));
  cell.classList.toggle("broken", version.faults.has(line));
  return cell;
}

class Table {
  scroller = byId("table");
  body = byId("rows");
  /** @type {Map<number, HTMLElement>} The stretches that are elements now, by their index. */
  elements = new Map();
  /** @type {Stretch[]} */
  stretches = [];
  /** @type {boolean[]} For each row, whether it holds a change of the chosen pass. */
  isChanged = [];
  /** @type {boolean[]} For each row, whether it is kept out of the folds. */
  isWanted = [];
  /** @type {(Spelling | undefined)[]} The value that is followed, in each version. */
  followed = [];
  /** The row that was last gone to. */
  current = -1;

  /**
   * @param {Timeline} timeline
   * @param {boolean} hasFailed Whether the last pass failed on this function.
   */
  constructor(timeline, hasFailed) {
    this.timeline = timeline;
    /** For each pass, the place of its version, or -1. */
    this.places = timeline.titles.map((_, position) => timeline.placeOf(position));
    /** @type {string[]} */
    this.widths = this.places.map((place) => (place < 0 ? "24px" : `minmax(${NARROWEST_COLUMN}px, 1fr)`));
    const headings = this.places.map((_, position) => this.heading(position));
    headings.at(-1)?.classList.toggle("failed", hasFailed);
    byId("headings").replaceChildren(...headings);
    this.setWidths();
    this.scroller.scrollTo(0, 0);
  }

  /** @param {number} position */
  heading(position) {
    const title = this.timeline.titles[position];
    const version = this.timeline.versions[this.places[position]];
    if (!version) return Object.assign(make("h3", "unchanged", title), { title: `${title}: no change` });

    /** @type {(action: string, text: string) => HTMLElement} */
    const button = (action, text) => {
      const element = make("button", "", text);
      element.dataset.action = action;
      return element;
    };
    const counts = position === 0 ? "" : `+${version.added.size} −${version.removed.size}`;
    const remark = make("small", "", version.lines.length === 0 ? "not in the module" : counts);
    const graphs = version.graph ? [button("CFG", "CFG"), button("Dominators", "Dominators")] : [];
    const heading = make("h3", "", make("span", "", title), remark, ...graphs, button("widen", "Widen"), this.grip(position));
    heading.dataset.position = String(position);
    return heading;
  }

  /**
   * The right edge of a heading, which can be dragged.
   * @param {number} position
   */
  grip(position) {
    const grip = make("i", "grip");
    grip.addEventListener("pointerdown", (event) => grip.setPointerCapture(event.pointerId));
    grip.addEventListener("pointermove", (event) => {
      if (!grip.hasPointerCapture(event.pointerId)) return;
      const left = grip.parentElement?.getBoundingClientRect().left ?? 0;
      this.widths[position] = `${Math.max(event.clientX - left, NARROWEST_COLUMN / 2)}px`;
      this.setWidths();
    });
    return grip;
  }

  /**
   * Makes a column as wide as its lines, or narrow again.
   * @param {number} position
   */
  widen(position) {
    const { lines } = this.timeline.versions[this.places[position]];
    const longest = lines.reduce((most, line) => Math.max(most, line.length), 0);
    const wide = `minmax(max(${NARROWEST_COLUMN}px, ${Math.min(longest, MOST_LETTERS) + 3} * var(--letter)), 1fr)`;
    this.widths[position] = this.widths[position] === wide ? `minmax(${NARROWEST_COLUMN}px, 1fr)` : wide;
    this.setWidths();
  }

  setWidths() {
    this.scroller.style.setProperty("--columns", this.widths.join(" "));
  }

  /**
   * @param {number} position Of the pass whose changes count, or -1 for all.
   * @param {boolean} folds
   */
  choose(position, folds) {
    this.isChanged = this.timeline.changes(this.places[position] ?? -1);
    this.isWanted = this.isChanged.map((isChanged, row) => isChanged || !folds || row === 0);
    this.current = -1;
    this.refold();
  }

  /**
   * @param {number} start
   * @param {number} end
   */
  unfold(start, end) {
    this.isWanted.fill(true, start, end);
    this.refold();
  }

  refold() {
    this.stretches = fold(this.isWanted);
    this.elements.clear();
    this.body.replaceChildren();
    this.body.style.height = `${this.stretches.length * ROW_HEIGHT}px`;
    this.draw();
  }

  /** Makes the rows that have come into sight, and drops those that have left it. The others keep the focus. */
  draw() {
    const top = Math.floor(this.scroller.scrollTop / ROW_HEIGHT);
    const first = Math.max(top - SPARE_ROWS, 0);
    const end = Math.min(top + Math.ceil(this.scroller.clientHeight / ROW_HEIGHT) + SPARE_ROWS, this.stretches.length);
    for (const [at, element] of this.elements) {
      if (at >= first && at < end) continue;
      element.remove();
      this.elements.delete(at);
    }
    for (let at = end - 1; at >= first; at--) {
      if (this.elements.has(at)) continue;
      const element = this.showStretch(this.stretches[at]);
      element.style.top = `${at * ROW_HEIGHT}px`;
      this.body.insertBefore(element, this.elements.get(at + 1) ?? null);
      this.elements.set(at, element);
    }
    this.mark();
  }

  /** @param {Stretch} stretch */
  showStretch({ start, end, isFolded }) {
    if (isFolded) {
      const opener = make("button", "", `${end - start} more lines`);
      opener.addEventListener("click", () => this.unfold(start, end));
      return make("div", "fold", opener);
    }
    const { rows, versions } = this.timeline;
    const cells = this.places.map((place) => (place < 0 ? make("div", "unchanged") : showLine(versions[place], rows[start][place])));
    return make("div", "row", ...cells);
  }

  /** Marks the row that was gone to, and the followed value wherever the page names it. */
  mark() {
    for (const [at, element] of this.elements) element.classList.toggle("current", this.stretches[at].start === this.current);
    for (const element of document.querySelectorAll("[data-name]")) {
      const position = Number(element.closest("[data-position]")?.getAttribute("data-position"));
      const spelling = this.followed[this.places[position]];
      const isFollowed = spelling?.name === element.getAttribute("data-name");
      element.classList.toggle("followed", isFollowed);
      element.classList.toggle("guess", isFollowed && spelling.isGuess);
    }
  }

  /**
   * Brings a row into sight, if it is not.
   * @param {number} row
   */
  goTo(row) {
    const stretchOf = () => this.stretches.findIndex((stretch) => row < stretch.end);
    if (this.stretches[stretchOf()].isFolded) this.unfold(row, row + 1);
    const room = this.scroller.clientHeight - byId("headings").offsetHeight;
    const offset = stretchOf() * ROW_HEIGHT - this.scroller.scrollTop;
    if (offset < 0 || offset > room - ROW_HEIGHT) this.scroller.scrollTop += offset - room / 3;
    this.current = row;
    this.draw();
  }

  /**
   * Brings a pass's column into sight.
   * @param {number} position
   */
  goToColumn(position) {
    const column = byId("headings").children[position].getBoundingClientRect();
    const frame = this.scroller.getBoundingClientRect();
    const pastRight = Math.max(column.right - frame.left - this.scroller.clientWidth, 0);
    this.scroller.scrollLeft += Math.min(pastRight, column.left - frame.left);
  }

  /** @param {"next" | "previous"} direction */
  goToChange(direction) {
    const starts = [...this.isChanged.keys()].filter((row) => this.isChanged[row] && !this.isChanged[row - 1]);
    const found =
      direction === "next"
        ? (starts.find((row) => row > this.current) ?? starts.at(0))
        : (starts.filter((row) => row < this.current).at(-1) ?? starts.at(-1));
    if (found !== undefined) this.goTo(found);
    byId("count").textContent = found === undefined ? "no change" : `${starts.indexOf(found) + 1} of ${starts.length}`;
  }
}
