// The page as one visible list of sections.

import {errorSection, rangeSection} from './accuracy.js';
import {answer, warningList} from './answer.js';
import {arenaSection} from './arena.js';
import {html, menu, note, section} from './elements.js';
import {bytesText, counted, dimsText} from './formats.js';
import {graphSection} from './graph.js';
import {movedTable, placementSection} from './placement.js';
import {Plan} from './plan.js';
import {numberColumn, table, textColumn} from './table.js';
import {timeSection} from './times.js';

function tensorSection({inputs, outputs}) {
  const extent = ({data_dependent: late, min, opt, max}) => {
    if (late) return 'depends on the data';
    return String(min) === String(max) ? '' : `${dimsText(min)} to ${dimsText(max)}, tuned for ${dimsText(opt)}`;
  };
  const columns = [
    textColumn('Name', (tensor) => tensor.name),
    textColumn('Role', (tensor) => inputs.includes(tensor) ? 'input' : 'output'),
    textColumn('Type', (tensor) => tensor.dtype),
    textColumn('Shape', (tensor) => `[${tensor.shape.join(', ')}]`),
    textColumn('Range', extent),
  ];
  return section('tensors', 'Inputs and outputs', table(columns, [...inputs, ...outputs]));
}

function metadataSection(metadata) {
  const columns = [textColumn('Key', ([key]) => key), textColumn('Value', ([, value]) => value)];
  return Object.keys(metadata).length > 0 && section('metadata', 'Metadata', table(columns, Object.entries(metadata)));
}

function engineSections(data, index) {
  const plan = new Plan(data, index);
  return [
    answer(plan, data.warnings),
    graphSection(plan),
    placementSection(plan),
    timeSection(plan),
    errorSection(plan),
    rangeSection(plan),
    arenaSection(plan),
    tensorSection(data.engine),
    metadataSection(data.engine.metadata),
  ];
}

function enginePage(data) {
  const targets = data.engine.plans.map((plan) => plan.target);
  const body = html('div');
  const show = (target) => body.replaceChildren(html('div', {}, engineSections(data, targets.indexOf(target))));
  show(targets[0]);
  const origin =
      `An engine${data.engine.model ? ' of ' + data.engine.model : ''}, built by Ingot ${data.engine.built_by}`;
  return [
    html('header', {}, html('h1', {}, data.title), note(origin), targets.length > 1 && menu('Plan for', targets, show)),
    body,
  ];
}

function modelPage({title, model, warnings}) {
  const size =
      `${counted(model.node_count, 'node')} after simplification, and ${bytesText(model.weight_bytes)} of weights`;
  const count = numberColumn('Count', ([, nodes]) => nodes);
  return [
    html('header', {}, html('h1', {}, title), note(`An ONNX model: ${size}`)),
    warningList([...model.blockers.map((blocker) => 'It cannot be built: ' + blocker), ...warnings]),
    tensorSection(model),
    section('operators', 'Operators',
            table([textColumn('Operator', ([op]) => op), count], Object.entries(model.op_counts), count),
            movedTable(model.moved)),
  ];
}

const {document} = globalThis;
const pageData = JSON.parse(document.getElementById('data').textContent);
document.title = `${pageData.title} · Ingot`;
document.querySelector('main').append(html('div', {}, pageData.model ? modelPage(pageData) : enginePage(pageData)));
