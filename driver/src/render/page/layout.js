// Lays a directed graph out in layers: edges that close a cycle are turned round, each node goes below all that lead to
// it, a long edge gets a waypoint in every layer that it crosses, and nodes are pulled towards their neighbours.
/* exported layOut */
"use strict";

/**
 * @typedef {{x: number, layer: number, width: number, above: Point[], below: Point[]}} Point
 * @typedef {{from: number, to: number, isBack: boolean}} Edge
 */

const NODE_HEIGHT = 20;
const LAYER_HEIGHT = 56;
const GAP = 14;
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
  let edge = -Infinity;
  let pushed = 0;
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
