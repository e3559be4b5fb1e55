// The panel beside the graph: all that is known of the chosen layer.

import {html, link, list, note} from './elements.js';
import {bytesText, dimsText, errorText, numberText, typeText} from './formats.js';

function part(heading, items, wrap = list) {
  return items.length > 0 && [html('h3', {}, heading), wrap(items)];
}

function pairs(rows) {
  return html('table', {}, rows.map(([a, b]) => html('tr', {}, html('td', {}, a), html('td', {class: 'number'}, b))));
}

function layerFacts(plan, layer) {
  return [
    ['Device', layer.device],
    ['Arithmetic', typeText(layer.arithmetic)],
    plan.measurement &&
        [layer.stage.simulates ? 'Time of the simulation' : 'Time', `${numberText(layer.microseconds)} µs`],
    layer.operations > 0 && ['Operations', layer.operations.toLocaleString('en')],
    layer.bytes > 0 && ['Memory traffic', bytesText(layer.bytes)],
    ...layer.errors.map(({error}) => ['Error so far', errorText(error)]),
    ...layer.ranges.map(({peak}) => ['Largest magnitude', numberText(peak ?? Infinity)]),
  ].filter(Boolean);
}

function describeLayer(plan, layer) {
  const buffers = (indices) =>
      indices.map((index) => plan.flow.buffers[index])
          .map((buffer) => [buffer.name, `${typeText(buffer.dtype)} ${dimsText(buffer.dims)}`]);
  const tactics = layer.tactics.map(
      ({name,
        microseconds,
        measured}) => [name, microseconds ? `${measured ? '' : '≈ '}${numberText(microseconds)} µs` : '']);
  const neighbour = (other) => link(other.origins[0] ?? other.name, () => plan.choose(other));
  const simulation = layer.stage.simulates ? `, for the simulation on ${layer.stage.device}` : '';
  return [
    html('h2', {}, layer.origins[0] ?? layer.name),
    pairs(layerFacts(plan, layer)),
    plan.atOtherShapes && note(`The time is at the benchmark's shapes, and all else at the tuned ones.`),
    part('Why it is here', layer.moves.map((move) => `${move.name} left ${move.from} for ${move.to}: ${move.reason}`)),
    part('Repairs', layer.repairs.map((repair) => `${repair.name} is ${repair.action}: ${repair.reason}`)),
    part('ONNX nodes', layer.origins),
    part('Reads', buffers(layer.flow.reads), pairs),
    part('Writes', buffers(layer.flow.writes), pairs),
    part('Tactic' + simulation, tactics.slice(0, 1), pairs),
    part('It beat', tactics.slice(1), pairs),
    layer.tactics.some((tactic) => tactic.microseconds && !tactic.measured) && note('≈ marks an estimate.'),
    part('Fed by', layer.flow.sources.map((index) => neighbour(plan.layers[index]))),
    part('Feeds', plan.layers.filter((other) => other.flow.sources.includes(layer.index)).map(neighbour)),
  ];
}

export function detailsPanel(plan) {
  const panel = html('aside', {class: 'details'}, note('Choose a layer here, or in any chart or table below.'));
  plan.onChoice((layer) => panel.replaceChildren(html('div', {}, describeLayer(plan, layer))));
  return panel;
}
