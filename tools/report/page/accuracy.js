// Where accuracy goes: the error along the network, and each tensor's range against its type's limits.

import {Chart, linearAxis, logAxis} from './chart.js';
import {typeColour, typeKey} from './colours.js';
import {html, legend, note, section} from './elements.js';
import {errorText, numberText, typeText} from './formats.js';
import {table, textColumn} from './table.js';

/** The least magnitude that a type holds in full precision, and the greatest. */
const LIMITS = {
  float16: [2 ** -14, 65504],
  bfloat16: [2 ** -126, 2 ** 128],
  float32: [2 ** -126, 2 ** 128],
  int8: [1, 127],
};
const LEAST_FLOAT16 = 2 ** -24;

function errorChart(plan) {
  const {layers, tolerance, first_wrong_layer: firstWrong} = plan.comparison;
  const errors = layers.map((layer) => layer.error ?? Infinity);
  const up = logAxis('error against FP32', [tolerance, ...errors.filter(Number.isFinite)]);
  const chart = new Chart(linearAxis('layer', layers.length), up, 1320, 240);
  chart.line('guide', [[0, tolerance], [Infinity, tolerance]]);
  chart.label('tolerance of the outputs', chart.left + 6, chart.y(tolerance) - 5, 'start');
  chart.line('trend', errors.map((error, i) => [i + 0.5, error]));
  const typeOf = (layer) => layer.storage.split('*')[0];
  layers.forEach((layer, i) => {
    const look = {tint: typeColour(typeOf(layer)), onclick: () => plan.choose(plan.layerOf(layer.tensor))};
    chart.dot(i + 0.5, errors[i], i === firstWrong ? {...look, tint: 'var(--bad)', r: 6} : look,
              `${layer.name || layer.tensor}\n${errorText(layer.error)}, stored as ${layer.storage}`);
  });
  const wrongKey = firstWrong === null ? [] : [['the first to go wrong', 'var(--bad)']];
  return [chart.element, legend([...typeKey(layers.map(typeOf)), ...wrongKey])];
}

export function errorSection(plan) {
  if (!plan.comparison?.layers.length) return null;
  return section('errors', 'Error along the network',
                 note(`Each layer's result on the worst sample, with all that earlier layers have added.`),
                 errorChart(plan));
}

function markFloat16Limits(chart) {
  const [leastNormal, greatest] = LIMITS.float16;
  const zones = [
    [[greatest, Infinity], 0.16, 'plain FP16 overflows', chart.y(greatest) - 4],
    [[LEAST_FLOAT16, leastNormal], 0.07, 'plain FP16 loses digits', chart.y(leastNormal) + 13],
    [[0, LEAST_FLOAT16], 0.16, 'plain FP16 is zero', chart.y(LEAST_FLOAT16) + 13],
  ];
  for (const [magnitudes, opacity, label, y] of zones) {
    chart.box([0, Infinity], magnitudes, {class: 'zone', opacity});
    chart.label(label, chart.left + 6, y, 'start', 'bad');
  }
}

function rangeChart(plan, ranges) {
  const peaks = ranges.map((range) => range.peak ?? Infinity);
  const up =
      logAxis('largest magnitude', [LEAST_FLOAT16 / 10, 10 * LIMITS.float16[1], ...peaks.filter(Number.isFinite)]);
  const chart = new Chart(linearAxis('tensor', ranges.length), up, 1320, 320);
  ranges.forEach(({dtype, scale}, i) => {
    const held = (LIMITS[dtype] ?? [0, Infinity]).map((limit) => limit * scale);
    chart.box([i + 0.15, i + 0.85], held, {class: 'span', tint: typeColour(dtype)});
  });
  markFloat16Limits(chart);
  ranges.forEach(({name, dtype, scale}, i) => {
    const storage = typeText(dtype) + (scale === 1 ? '' : ` in units of ${numberText(scale)}`);
    chart.dot(i + 0.5, peaks[i], {tint: typeColour(dtype), onclick: () => plan.choose(plan.layerOf(name))},
              `${name}\nreaches ${numberText(peaks[i])}, stored as ${storage}`);
  });
  return [chart.element, legend(typeKey(ranges.map((range) => range.dtype)))];
}

function repairTable(plan, repairs) {
  const columns = [
    {heading: 'Node or tensor', value: (repair) => repair.name, show: (name) => plan.linkTo(name)},
    textColumn('Repair', (repair) => repair.action),
    textColumn('Reason', (repair) => repair.reason),
  ];
  return [html('h3', {}, 'Repairs'), table(columns, repairs)];
}

export function rangeSection(plan) {
  const {ranges, repairs} = plan.engine.precision;
  return ranges.length > 0 &&
      section('ranges', 'Ranges against limits',
              note(`A dot is a tensor's peak on the samples. Its bar is what its stored type holds, after scaling.`),
              rangeChart(plan, ranges), repairs.length > 0 && repairTable(plan, repairs));
}
