// Places a graph whose nodes are in the order in which they run. A network is mostly one long chain, which as a
// single strip would show a few layers at a time, and would take dagre minutes. So it is cut into columns, like text.

export const NODE = {
  width: 184,
  height: 34
};
const GAP = 16;
const GUTTER = 44;
const WANTED_ASPECT = 1.6;

/** Where each column ends: near its even length, at the place that the fewest edges cross. */
function columnEnds(count, edges, length) {
  const crossing = new Array(count + 1).fill(0);
  for (const edge of edges) {
    for (let cut = edge.from + 1; cut <= edge.to; ++cut) ++crossing[cut];
  }
  const slack = Math.round(length / 4);
  const ends = [];
  let start = 0;
  while (count - start > length + slack) {
    const even = start + length;
    const cost = (cut) => crossing[cut] + Math.abs(cut - even) / length;
    start = even;
    for (let cut = even - slack; cut <= even + slack; ++cut) start = cost(cut) < cost(start) ? cut : start;
    ends.push(start);
  }
  return [...ends, count];
}

function placeByDagre(nodes, edges) {
  const graph = new globalThis.dagre.graphlib.Graph().setGraph({nodesep: GAP, ranksep: GAP, edgesep: GAP / 2});
  for (const node of nodes) graph.setNode(node.place, {...NODE});
  for (const edge of edges) graph.setEdge(edge.from, edge.to, {});
  globalThis.dagre.layout(graph);
  for (const node of nodes) ({x: node.x, y: node.y} = graph.node(node.place));
  for (const edge of edges) edge.points = graph.edge(edge.from, edge.to).points;
  return graph.graph();
}

/** For a build of Ingot that had no dagre: one node under another, and edges that skip any at the side. */
function placeInOrder(nodes, edges) {
  const rowOf = (place) => (place - nodes[0].place) * (NODE.height + GAP) + NODE.height / 2;
  for (const node of nodes) Object.assign(node, {x: NODE.width / 2, y: rowOf(node.place)});
  for (const edge of edges) {
    const [from, to] = [rowOf(edge.from), rowOf(edge.to)];
    const side = NODE.width + Math.min(GAP, 4 * (edge.to - edge.from));
    const bends = edge.to === edge.from + 1 ? [] : [{x: side, y: from}, {x: side, y: to}];
    edge.points = [{x: NODE.width / 2, y: from}, ...bends, {x: NODE.width / 2, y: to}];
  }
  return {width: NODE.width + GAP, height: nodes.length * (NODE.height + GAP)};
}

function placeColumns(nodes, edges, length) {
  for (const edge of edges) Object.assign(edge, {points: null, far: false});
  const size = {width: 0, height: 0};
  let start = 0;
  for (const [column, end] of columnEnds(nodes.length, edges, Math.round(length)).entries()) {
    const members = nodes.slice(start, end);
    const inner = edges.filter((edge) => edge.from >= start && edge.to < end);
    const extent = (globalThis.dagre ? placeByDagre : placeInOrder)(members, inner);
    for (const node of members) Object.assign(node, {column, gutter: size.width - GUTTER / 2});
    for (const point of [...members, ...inner.flatMap((edge) => edge.points)]) point.x += size.width;
    size.width += extent.width + GUTTER;
    size.height = Math.max(size.height, extent.height);
    start = end;
  }
  for (const edge of edges.filter((each) => !each.points)) {
    const [from, to] = [nodes[edge.from], nodes[edge.to]];
    const x = to.gutter + 5 * (edge.from % 5 - 2);
    edge.points = [from, {x, y: from.y}, {x, y: to.y}, to];
    edge.far = to.column > from.column + 1;
  }
  return {width: size.width - GUTTER, height: size.height};
}

/** Gives each node `x` and `y`, and each edge `points`. Edges go `from` one place in `nodes` `to` a later one. */
export function layOut(nodes, edges) {
  const chainAspect = (NODE.width + GUTTER) / (NODE.height + GAP);
  const length = Math.max(12, Math.sqrt(nodes.length * chainAspect / WANTED_ASPECT));
  const size = placeColumns(nodes, edges, length);
  // Branches stand side by side, so that their columns come out wider and shorter than a chain's.
  const excess = size.width / size.height / WANTED_ASPECT;
  return excess > 1.3 ? placeColumns(nodes, edges, length * Math.min(3, Math.sqrt(excess))) : size;
}
