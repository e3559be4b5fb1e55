// Where the time goes: a table of layers, and their roofline.

import {Chart, logAxis} from './chart.js';
import {typeColour, typeKey} from './colours.js';
import {html, legend, link, note, section} from './elements.js';
import {numberText, shareText, typeText} from './formats.js';
import {numberColumn, table, textColumn} from './table.js';

const TIME_SOURCES = {
  benchmark: 'Each layer was timed by itself, so their sum exceeds the whole where they overlap.',
  tuner: `These are the tuner's times, and estimates where it had no choice to make. ingot bench measures them all.`,
  estimate: `These are the cost model's estimates. ingot bench measures them.`,
};

/** In thousands of millions a second. */
function rateOf(layer, work) {
  return layer.workKnown && layer.microseconds ? work / layer.microseconds / 1000 : 0;
}

function timeTable(plan) {
  const time = numberColumn('µs', (layer) => layer.microseconds, numberText);
  const columns = [
    numberColumn('#', (layer) => layer.index, (index) => String(index)),
    {
      heading: 'Layer',
      kind: 'clipped',
      value: (layer) => layer.name,
      show: (name, layer) => link(name, () => plan.choose(layer)),
    },
    {heading: 'Tactic', kind: 'clipped', value: (layer) => layer.tactics[0]?.name ?? ''},
    textColumn('Type', (layer) => typeText(layer.arithmetic)),
    time,
    numberColumn('Share', (layer) => layer.microseconds / plan.microseconds, shareText),
    numberColumn('GFLOP/s', (layer) => rateOf(layer, layer.operations), numberText),
    numberColumn('GB/s', (layer) => rateOf(layer, layer.bytes), numberText),
  ];
  return table(columns, plan.layers, time);
}

function roofline(plan) {
  const layers = plan.layers.filter((layer) => rateOf(layer, layer.operations) && layer.bytes);
  if (!layers.length) return note('There is no roofline: work is known only for arithmetic at the tuned shapes.');
  const intensity = (layer) => layer.operations / layer.bytes;
  const speed = (layer) => rateOf(layer, layer.operations);
  const best = (value) => layers.reduce((most, layer) => Math.max(most, value(layer)), 0);
  const [bestSpeed, bestBandwidth] = [best(speed), best((layer) => rateOf(layer, layer.bytes))];

  const across = logAxis('operations per byte', layers.map(intensity));
  const up = logAxis('GFLOP/s', layers.map(speed));
  const chart = new Chart(across, up, 520, 360);
  const start = Math.max(across.ticks[0][0], up.ticks[0][0] / bestBandwidth);
  chart.line('guide', [[start, start * bestBandwidth], [bestSpeed / bestBandwidth, bestSpeed], [Infinity, bestSpeed]]);
  for (const layer of layers) {
    const r = 2.5 + 14 * Math.sqrt(layer.microseconds / plan.microseconds);
    const look = {r, tint: typeColour(layer.arithmetic), 'fill-opacity': 0.6, onclick: () => plan.choose(layer)};
    chart.dot(intensity(layer), speed(layer), look, `${layer.name}\n${numberText(layer.microseconds)} µs`);
  }
  return html('div', {}, chart.element, legend(typeKey(layers.map((layer) => layer.arithmetic))),
              note(`A larger dot takes longer. The roof is the best that any layer reached: ` +
                   `${numberText(bestBandwidth)} GB/s and ${numberText(bestSpeed)} GFLOP/s.`));
}

export function timeSection(plan) {
  return plan.timeSource &&
      section('times', plan.simulatesDla ? 'Time per layer of the simulation' : 'Time per layer',
              note(TIME_SOURCES[plan.timeSource]), html('div', {class: 'pair'}, timeTable(plan), roofline(plan)));
}
