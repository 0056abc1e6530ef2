// The pane that draws the CFG or the dominator tree of one column.
/* global layOut, byId, shape, GAP, LAYER_HEIGHT, NODE_HEIGHT */
/* exported Figure */
"use strict";

const LETTER_WIDTH = 7.3;
const ARROW = 6;
const LONGEST_NAME = 24;
const ZOOM_STEP = 1.4;
const LARGEST_ZOOM = 3;
/** A label stands this far along the first stretch of its edge, where the edges of one block have parted. */
const LABEL_DISTANCE = 0.6;

/** @type {(point: Point) => number} */
const topOf = (point) => point.layer * LAYER_HEIGHT + GAP / 2;

/**
 * @param {Point[]} points From the block that the edge leaves.
 * @returns {{x: number, y: number}}
 */
function labelPlace([source, next]) {
  if (!next) return { x: source.x + source.width / 2 + 2 * GAP, y: topOf(source) };
  const y = topOf(source) + NODE_HEIGHT / 2 + (Math.sign(next.layer - source.layer) * LAYER_HEIGHT) / 2;
  return { x: source.x + (next.x - source.x) * LABEL_DISTANCE, y };
}

/**
 * @param {Point[]} points From the top down; one alone is a block that branches to itself.
 * @param {boolean} isBack
 * @param {string} label
 * @returns {SVGElement}
 */
function drawEdge(points, isBack, label) {
  const [first, last] = [points[0], points[points.length - 1]];
  let [line, head] = ["", ""];
  if (points.length === 1) {
    const [x, y] = [first.x + first.width / 2, topOf(first) + 5];
    line = `M${x},${y + 11} c${GAP + ARROW},4 ${GAP + ARROW},-11 ${ARROW},-11`;
    head = `${x},${y} ${x + ARROW},${y - 3.5} ${x + ARROW},${y + 3.5}`;
  } else {
    // An edge back keeps to the right of the one that it undoes, and edges into one node keep apart.
    /** @type {(end: Point, next: Point) => number} */
    const port = (end, next) => {
      const reach = Math.max(end.width / 2 - ARROW, 0);
      return end.x + Math.max(-reach, Math.min(reach, (next.x - end.x) / 4 + (isBack ? GAP : 0)));
    };
    let [x, y] = [port(first, points[1]), topOf(first) + NODE_HEIGHT];
    const [startX, startY] = [x, y];
    line = `M${x},${y}`;
    for (const next of points.slice(1)) {
      const nextX = next === last ? port(last, points[points.length - 2]) : next.x;
      const nextY = topOf(next) - (next === last && !isBack ? ARROW : 0);
      line += ` C${x},${(y + nextY) / 2} ${nextX},${(y + nextY) / 2} ${nextX},${nextY}`;
      [x, y] = [nextX, topOf(next) + (next === last ? 0 : NODE_HEIGHT)];
      if (next !== last) line += ` V${y}`;
    }
    const [tipX, tipY, base] = isBack ? [startX, startY, startY + ARROW] : [x, y, y - ARROW];
    head = `${tipX},${tipY} ${tipX - 3.5},${base} ${tipX + 3.5},${base}`;
  }
  const parts = [shape("path", { d: line }), shape("polygon", { points: head })];
  if (label) parts.push(shape("text", labelPlace(isBack ? points.slice(-2).reverse() : points), label));
  return shape("g", { class: isBack ? "edge back" : "edge" }, ...parts);
}

/**
 * @param {Point} node
 * @param {string} name
 * @param {string} label
 * @returns {SVGElement}
 */
function drawBlock(node, name, label) {
  return shape(
    "g",
    { class: "block", transform: `translate(${node.x},${topOf(node)})`, "data-name": name },
    shape("title", {}, name),
    shape("rect", { x: -node.width / 2, width: node.width, height: NODE_HEIGHT, rx: 4 }),
    shape("text", { y: NODE_HEIGHT / 2 }, label),
  );
}

/**
 * @param {Graph} graph
 * @returns {Graph} Its dominator tree.
 */
function dominatorTree({ names, dominators }) {
  const successors = names.map(() => /** @type {number[]} */ ([]));
  dominators.forEach((parent, block) => parent !== null && successors[parent].push(block));
  return { names, successors, labels: [], dominators, bypass: null };
}

class Figure {
  pane = byId("figure");
  canvas = byId("canvas");
  zoom = 1;
  size = { width: 0, height: 0 };

  constructor() {
    byId("zoom-in").addEventListener("click", () => this.zoomTo(this.zoom * ZOOM_STEP));
    byId("zoom-out").addEventListener("click", () => this.zoomTo(this.zoom / ZOOM_STEP));
    byId("zoom-fit").addEventListener("click", () => this.zoomTo(0));
    byId("close").addEventListener("click", () => this.close());
    this.canvas.addEventListener("wheel", (event) => {
      if (!event.ctrlKey) return;
      event.preventDefault();
      this.zoomTo(this.zoom * ZOOM_STEP ** -Math.sign(event.deltaY));
    });
  }

  /**
   * @param {Version} version
   * @param {"CFG" | "Dominators"} kind
   */
  open({ title, position, graph }, kind) {
    if (!graph) return;
    const { names, successors, labels, bypass } = kind === "CFG" ? graph : dominatorTree(graph);
    const shown = names.map((name) => (name.length > LONGEST_NAME ? `${name.slice(0, LONGEST_NAME - 1)}…` : name));
    const layout = layOut(shown.map((name) => name.length * LETTER_WIDTH + GAP), successors);
    const onPath = new Map(bypass?.path.map((block, at) => [block, bypass.path[at + 1]]));
    const svg = shape("svg", { viewBox: `0 0 ${layout.width} ${layout.height}`, role: "img" });
    for (const { from, to, points, isBack } of layout.routes) {
      const edge = svg.appendChild(drawEdge(points, isBack, labels[from]?.[successors[from].indexOf(to)] ?? ""));
      edge.classList.toggle("bypass", onPath.get(from) === to);
    }
    layout.nodes.forEach((node, at) => {
      const block = svg.appendChild(drawBlock(node, names[at], shown[at]));
      block.classList.toggle("bypass", onPath.has(at));
      block.classList.toggle("definition", at === bypass?.definition);
    });

    byId("figure-title").textContent = `${kind}: ${title}`;
    byId("caption").textContent = bypass
      ? `The red path uses ${bypass.value} without computing it; ${names[bypass.definition]} does that.`
      : "";
    this.canvas.dataset.position = String(position);
    this.canvas.replaceChildren(svg);
    this.pane.hidden = false;
    this.size = layout;
    this.zoomTo(1);
    this.canvas.scrollTo(layout.nodes[0].x - this.canvas.clientWidth / 2, topOf(layout.nodes[0]) - GAP);
  }

  close() {
    this.pane.hidden = true;
    this.canvas.replaceChildren();
  }

  /**
   * Keeps the middle of the pane where it is, and goes no further out than shows the whole graph.
   * @param {number} wanted
   */
  zoomTo(wanted) {
    const { scrollLeft, scrollTop, clientWidth, clientHeight } = this.canvas;
    const whole = Math.min(1, clientWidth / this.size.width, clientHeight / this.size.height);
    const zoom = Math.min(Math.max(wanted, whole), LARGEST_ZOOM);
    const change = zoom / this.zoom;
    this.zoom = zoom;
    this.canvas.firstElementChild?.setAttribute("width", String(this.size.width * zoom));
    this.canvas.firstElementChild?.setAttribute("height", String(this.size.height * zoom));
    const left = (scrollLeft + clientWidth / 2) * change - clientWidth / 2;
    const top = (scrollTop + clientHeight / 2) * change - clientHeight / 2;
    this.canvas.scrollTo(left, top);
  }
}
