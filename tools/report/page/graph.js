// The fused graph, with its colours and its search.

import {deviceColour, deviceKey, typeColour, typeKey} from './colours.js';
import {detailsPanel} from './details.js';
import {html, legend, menu, section, svg} from './elements.js';
import {briefName, dimsText, lastCharacters, typeText} from './formats.js';
import {layOut, NODE} from './layout.js';
import {Viewport} from './viewport.js';

const COLOURINGS = {
  precision: {value: (layer) => layer.arithmetic, colour: typeColour, key: typeKey},
  device: {value: (layer) => layer.device, colour: deviceColour, key: deviceKey},
};

/** The layers, with each input just before its first reader and each output just after its last writer. */
function connect(plan) {
  const nodes = [];
  const edges = [];
  const add = (node) => nodes.push({...node, place: nodes.length}) - 1;
  const [inputPlaces, layerPlaces] = [[], []];
  const writers = plan.engine.outputs.map((_, i) => plan.layers.filter((layer) => layer.flow.outputs.includes(i)));
  for (const layer of plan.layers) {
    for (const input of layer.flow.inputs) inputPlaces[input] ??= add({tensor: plan.engine.inputs[input]});
    const to = layerPlaces[layer.index] = add({layer});
    for (const input of layer.flow.inputs) edges.push({from: inputPlaces[input], to});
    for (const source of layer.flow.sources.filter((index) => index < layer.index)) {
      edges.push({from: layerPlaces[source], to, transfer: plan.layers[source].stage !== layer.stage});
    }
    for (const output of layer.flow.outputs.filter((index) => writers[index].at(-1) === layer)) {
      const place = add({tensor: plan.engine.outputs[output]});
      for (const writer of writers[output]) edges.push({from: layerPlaces[writer.index], to: place});
    }
  }
  return {nodes, edges};
}

function layerCaption(plan, layer) {
  const written = plan.flow.buffers[layer.flow.writes.at(-1)];
  const more = layer.origins.length > 1 && `+${layer.origins.length - 1}`;
  return [more, typeText(layer.arithmetic), written && dimsText(written.dims)].filter(Boolean).join(' · ');
}

function drawNode(plan, {layer, tensor, x, y}) {
  const name = layer ? layer.origins[0] ?? layer.name : tensor.name;
  const caption = layer ? layerCaption(plan, layer) : `${typeText(tensor.dtype)} · ${dimsText(tensor.shape)}`;
  return svg(
      'g',
      {class: 'node', tint: 'var(--grey)', transform: `translate(${x} ${y})`, onclick: () => plan.choose(layer, false)},
      svg('title', {}, (layer ?? tensor).name),
      svg('rect', {x: -NODE.width / 2, y: -NODE.height / 2, ...NODE, rx: layer ? 5 : NODE.height / 2}),
      svg('text', {y: -2}, lastCharacters(briefName(name), 28)),
      svg('text', {y: 11, class: 'faint'}, lastCharacters(caption, 34)));
}

function drawEdge({points, far, transfer}) {
  const kinds = ['edge', far && 'far', transfer && 'transfer'].filter(Boolean);
  return svg('polyline', {class: kinds.join(' '), points: points.map(({x, y}) => `${x},${y}`).join(' ')});
}

function colourControls(plan, nodes) {
  const key = html('div');
  const paint = (name) => {
    const colouring = COLOURINGS[name];
    for (const {layer, element} of nodes) {
      if (layer) element.style.setProperty('--tint', colouring.colour(colouring.value(layer)));
    }
    key.replaceChildren(legend(colouring.key(plan.layers.map(colouring.value))));
  };
  const names = plan.stages.length > 1 || plan.simulatesDla ? ['device', 'precision'] : ['precision', 'device'];
  paint(names[0]);
  return [menu('Colour by', names, paint), key];
}

function searchControls(plan, nodes, viewport) {
  const textOf = ({layer, tensor}) => layer ? [layer.name, ...layer.tensors, layer.tactics[0]?.name] : [tensor.name];
  const texts = nodes.map((node) => textOf(node).join('\n').toLowerCase());
  const tally = html('span', {class: 'faint', 'aria-live': 'polite'});
  let [found, current] = [[], 0];
  const visit = (index) => {
    current = (index + found.length) % found.length;
    tally.textContent = `${current + 1} of ${found.length}`;
    viewport.centre(found[current]);
    plan.choose(found[current].layer, false);
  };
  const oninput = (event) => {
    const wanted = event.target.value.trim().toLowerCase();
    const matches = (node) => wanted !== '' && texts[node.place].includes(wanted);
    found = nodes.filter(matches);
    for (const node of nodes) node.element.classList.toggle('found', matches(node));
    viewport.element.classList.toggle('searching', wanted !== '');
    tally.textContent = wanted ? 'none' : '';
    if (found.length) visit(0);
  };
  const onkeydown = (event) => event.key === 'Enter' && found.length && visit(current + (event.shiftKey ? -1 : 1));
  const placeholder = 'Find a node, tensor or tactic';
  return [html('input', {type: 'search', size: 28, placeholder, 'aria-label': placeholder, oninput, onkeydown}), tally];
}

function zoomControls(viewport) {
  const title = 'Drag to move; zoom with Ctrl and the wheel';
  const button = (text, onclick) => [html('button', {title, onclick}, text), ' '];
  return html('span', {}, button('−', () => viewport.zoom(1 / 1.5)), button('+', () => viewport.zoom(1.5)),
              button('Fit', () => viewport.fit()));
}

export function graphSection(plan) {
  if (!plan.layers.length) return null;
  const {nodes, edges} = connect(plan);
  const size = layOut(nodes, edges);
  for (const node of nodes) node.element = drawNode(plan, node);
  for (const edge of edges) edge.element = drawEdge(edge);
  const viewport = new Viewport(svg('g', {}, [...edges, ...nodes].map((part) => part.element)), size);
  globalThis.requestAnimationFrame(() => viewport.fit());

  plan.onChoice((layer, reveal) => {
    const chosen = nodes.find((node) => node.layer === layer);
    for (const node of nodes) node.element.classList.toggle('chosen', node === chosen);
    for (const edge of edges) edge.element.classList.toggle('chosen', [edge.from, edge.to].includes(chosen.place));
    if (!reveal) return;
    viewport.centre(chosen);
    viewport.element.scrollIntoView({block: 'nearest'});
  });
  return section('graph', 'The fused graph',
                 html('div', {class: 'toolbar'}, zoomControls(viewport), searchControls(plan, nodes, viewport),
                      colourControls(plan, nodes)),
                 html('div', {class: 'explorer'}, viewport.element, detailsPanel(plan)));
}
