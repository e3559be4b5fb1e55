// The top of the page: what a reader who goes no further should know.

import {typeColour} from './colours.js';
import {html, legend, list, note} from './elements.js';
import {bytesText, counted, dimsText, errorText, numberText, shareText, typeText} from './formats.js';
import {sum} from './plan.js';

const MOST_OUTPUTS_LISTED = 6;

function card(id, heading, figure, ...children) {
  return html('div', {class: 'card', id}, html('h3', {}, heading), html('p', {class: 'figure'}, figure), children);
}

function targetCard(plan) {
  const devices = [...new Set(plan.layers.map((layer) => layer.device))];
  const layersOn = (device) => plan.layers.filter((layer) => layer.device === device).length;
  return card('target', 'Target', plan.target,
              devices.map((device) => note(`${counted(layersOn(device), 'layer')} on ${device}`)));
}

function precisionCard(plan) {
  const {precision} = plan.engine;
  const shares = Object.entries(plan.workShares()).sort((a, b) => b[1] - a[1]);
  const bar = shares.map(([dtype, share]) => html('span', {style: `flex: ${share}`, tint: typeColour(dtype)}));
  const key = shares.map(([dtype, share]) => [`${shareText(share)} ${typeText(dtype)}`, typeColour(dtype)]);
  return card('precision', 'Precision asked for', precision.requested.toUpperCase(),
              shares.length > 0 && [html('div', {class: 'shares'}, bar), legend(key)],
              precision.repairs.length > 0 && note(counted(precision.repairs.length, 'repair')));
}

function errorCard(plan) {
  const check = plan.comparison ?? plan.engine.precision;
  const outputs = [...check.outputs ?? check.errors];
  const ofAnotherPlan = !plan.comparison && plan.target !== plan.checkedTarget;
  if (!check.samples || !outputs.length || ofAnotherPlan) {
    return card('error', 'Error', 'not checked', check.samples > 0 && note(`The build checked ${plan.checkedTarget}.`),
                note('ingot compare checks the plan that runs here.'));
  }
  const size = (output) => output.error ?? Number.MAX_VALUE;
  outputs.sort((a, b) => size(b) - size(a));
  const within = size(outputs[0]) <= check.tolerance;
  const samples = counted(check.samples, check.synthetic ? 'synthetic sample' : 'sample');
  return card(
      'error', 'Error against FP32', html('span', {class: within ? 'good' : 'bad'}, errorText(outputs[0].error)),
      outputs.slice(0, MOST_OUTPUTS_LISTED)
          .map((output) => html('p', {}, `${output.name}: ${errorText(output.error)}`)),
      outputs.length > MOST_OUTPUTS_LISTED && note(`and ${outputs.length - MOST_OUTPUTS_LISTED} with no more error`),
      note(`${within ? 'Within' : 'Beyond'} the tolerance of ${errorText(check.tolerance)}, on ${samples}` +
           (check.simulated ? `, in a simulation of the target's rounding` : '')));
}

function latencyCard(plan) {
  const measured = plan.measurement;
  if (!measured) {
    if (plan.simulatesDla || !plan.timeSource) return card('latency', 'Latency', 'not measured');
    return card('latency', 'Latency', `≈ ${numberText(plan.microseconds / 1000)} ms`,
                note(`The sum of the layers' ${plan.timeSource === 'tuner' ? 'times in tuning' : 'estimates'}. ` +
                     'ingot bench measures it.'));
  }
  return card('latency', plan.simulatesDla ? 'Latency of the simulation' : 'Latency',
              `${numberText(measured.median_ms)} ms`,
              note(`The median of ${measured.runs} runs, from ${numberText(measured.min_ms)} to ` +
                   numberText(measured.max_ms)),
              Object.entries(measured.shapes).map(([name, dims]) => note(`${name} ${dimsText(dims)}`)));
}

function memoryCard(plan) {
  const weights = plan.engine.weight_bytes;
  const working = plan.measurement?.working_bytes ?? sum(plan.flow.stages, (stage) => stage.arena_bytes);
  return card('memory', 'Memory', bytesText(weights + working), note(`${bytesText(weights)} of weights, as stored`),
              working > 0 && note(`${bytesText(working)} of working memory`));
}

/** What the log has not said already. */
function planWarnings(plan, logged) {
  const unsaid = (words) => !logged.some((warning) => warning.includes(words));
  const wrongLayer = plan.comparison?.layers[plan.comparison.first_wrong_layer];
  return [
    plan.comparison?.passed === false &&
        'The engine misses its tolerance.' + (wrongLayer ? ` The first layer to go wrong is ${wrongLayer.name}.` : ''),
    plan.comparison?.different_model && 'It differs even in FP32: it was built from another model, or other weights.',
    plan.engine.precision.uncalibrated && unsaid('timing only') &&
        'Its INT8 scales are invented: it is good for timing only.',
    plan.simulatesDla && unsaid('is simulated') &&
        `The DLA is simulated: it is not bit-exact, and no time is the DLA's.`,
    plan.moved.length > 0 && unsaid('not run on') &&
        `${counted(plan.moved.length, 'node')} fell back from ${plan.target}: see Placement.`,
  ].filter(Boolean);
}

export function warningList(warnings) {
  return warnings.length > 0 && html('ul', {class: 'warnings'}, warnings.map((warning) => html('li', {}, warning)));
}

export function answer(plan, loggedWarnings) {
  const {summary} = plan.engine.precision;
  return [
    warningList([...planWarnings(plan, loggedWarnings), ...loggedWarnings]),
    html('div', {class: 'cards'}, targetCard(plan), precisionCard(plan), errorCard(plan), latencyCard(plan),
         memoryCard(plan)),
    summary.length > 1 && plan.target === plan.checkedTarget &&
        html('section', {id: 'summary'}, html('h3', {}, 'What the builder said'), list(summary)),
  ];
}
