// Draws a directed graph in layers: edges that close a cycle are turned round, each node goes below all that lead to
// it, a long edge gets a waypoint in every layer that it crosses, and nodes are pulled towards their neighbours.
/* exported drawGraph */
"use strict";

/**
 * @typedef {{x: number, layer: number, width: number, above: Point[], below: Point[]}} Point
 * @typedef {{from: number, to: number, isBack: boolean}} Edge
 * @typedef {{svg: SVGElement, nodes: SVGElement[], edges: (Edge & {element: SVGElement})[]}} Drawing
 */

const LETTER_WIDTH = 7.3;
const NODE_HEIGHT = 20;
const LAYER_HEIGHT = 44;
const GAP = 14;
const ARROW = 6;
const LONGEST_NAME = 24;
/** Past this many, long edges run straight, so that a huge function is still drawn at once. */
const MOST_WAYPOINTS = 30000;

/**
 * A depth-first search, without recursion.
 * @param {number[][]} successors
 * @returns {{order: number[], edges: Edge[]}} The nodes, each before those that its forward edges lead to.
 */
function search(successors) {
  const state = successors.map(() => "new");
  /** @type {number[]} */
  const order = [];
  /** @type {Edge[]} */
  const edges = [];
  for (const root of successors.keys()) {
    const stack = state[root] === "new" ? [{ from: root, next: 0 }] : [];
    for (let top; (top = stack.at(-1)); ) {
      const to = successors[top.from][top.next++];
      state[top.from] = to === undefined ? "done" : "open";
      if (to === undefined) {
        order.push(top.from);
        stack.pop();
      } else {
        edges.push({ from: top.from, to, isBack: state[to] === "open" });
        if (state[to] === "new") stack.push({ from: to, next: 0 });
      }
    }
  }
  return { order: order.reverse(), edges };
}

/**
 * Moves each point of a layer towards the mean of its neighbours on one side, without overlap.
 * @param {Point[]} layer
 * @param {"above" | "below"} side
 */
function settle(layer, side) {
  for (const point of layer.filter((point) => point[side].length > 0)) {
    point.x = point[side].reduce((sum, other) => sum + other.x, 0) / point[side].length;
  }
  layer.sort((first, second) => first.x - second.x);
  let [edge, pushed] = [-Infinity, 0];
  for (const point of layer) {
    const x = Math.max(point.x, edge + point.width / 2);
    pushed += x - point.x;
    point.x = x;
    edge = x + point.width / 2 + GAP;
  }
  for (const point of layer) point.x -= pushed / layer.length;
}

/**
 * @param {number[]} widths
 * @param {number[][]} successors
 * @returns {{nodes: Point[], routes: (Edge & {points: Point[]})[], width: number, height: number}}
 */
function layOut(widths, successors) {
  const { order, edges } = search(successors);
  /** @type {(layer: number, width: number) => Point} */
  const point = (layer, width) => ({ x: 0, layer, width, above: [], below: [] });
  const nodes = widths.map((width) => point(0, width));
  const isPlaced = widths.map(() => false);
  for (const from of order) {
    isPlaced[from] = true;
    for (const to of successors[from].filter((to) => !isPlaced[to])) {
      nodes[to].layer = Math.max(nodes[to].layer, nodes[from].layer + 1);
    }
  }
  const all = [...nodes];
  const routes = edges.map((edge) => {
    const [top, bottom] = edge.isBack ? [nodes[edge.to], nodes[edge.from]] : [nodes[edge.from], nodes[edge.to]];
    const points = [top];
    for (let layer = top.layer + 1; layer < bottom.layer && all.length < MOST_WAYPOINTS; layer++) {
      points.push(point(layer, 0));
      all.push(points[points.length - 1]);
    }
    if (bottom !== top) points.push(bottom);
    points.slice(1).forEach((lower, at) => {
      lower.above.push(points[at]);
      points[at].below.push(lower);
    });
    return { ...edge, points };
  });
  /** @type {Point[][]} */
  const layers = [];
  for (const each of all) (layers[each.layer] ??= []).push(each);
  for (let round = 0; round < 4; round++) {
    [...layers].reverse().forEach((layer) => settle(layer, "below"));
    layers.forEach((layer) => settle(layer, "above"));
  }
  const left = all.reduce((least, each) => Math.min(least, each.x - each.width / 2), Infinity) - GAP / 2;
  for (const each of all) each.x -= left;
  const width = all.reduce((most, each) => Math.max(most, each.x + each.width / 2), 0) + 2 * GAP;
  return { nodes, routes, width, height: (layers.length - 1) * LAYER_HEIGHT + NODE_HEIGHT + GAP };
}

/**
 * @param {string} tag
 * @param {Record<string, string | number>} attributes
 * @param {(Node | string)[]} children
 * @returns {SVGElement}
 */
function shape(tag, attributes, ...children) {
  const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, String(value));
  element.append(...children);
  return element;
}

/** @type {(point: Point) => number} */
const topOf = (point) => point.layer * LAYER_HEIGHT + GAP / 2;

/**
 * @param {Point[]} points From the top down; one alone is a block that branches to itself.
 * @param {boolean} isBack
 * @returns {SVGElement}
 */
function drawEdge(points, isBack) {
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
  return shape("g", { class: isBack ? "back" : "" }, shape("path", { d: line }), shape("polygon", { points: head }));
}

/**
 * @param {string[]} names
 * @param {number[][]} successors
 * @returns {Drawing}
 */
function drawGraph(names, successors) {
  const labels = names.map((name) => (name.length > LONGEST_NAME ? `${name.slice(0, LONGEST_NAME - 1)}…` : name));
  const layout = layOut(labels.map((label) => label.length * LETTER_WIDTH + GAP), successors);
  const edges = layout.routes.map((route) => ({ ...route, element: drawEdge(route.points, route.isBack) }));
  const nodes = layout.nodes.map((node, at) =>
    shape(
      "g",
      { class: "block", transform: `translate(${node.x},${topOf(node)})` },
      shape("title", {}, names[at]),
      shape("rect", { x: -node.width / 2, width: node.width, height: NODE_HEIGHT, rx: 4 }),
      shape("text", { y: NODE_HEIGHT / 2 }, labels[at]),
    ),
  );
  const svg = shape("svg", { width: layout.width, height: layout.height, role: "img" });
  for (const element of [...edges.map((edge) => edge.element), ...nodes]) svg.append(element);
  return { svg, nodes, edges };
}
