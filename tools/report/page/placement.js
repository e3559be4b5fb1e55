// Which device runs what: the stages, the transfers between them, and the nodes that fell back.

import {deviceColour} from './colours.js';
import {html, link, section} from './elements.js';
import {bytesText, shareText} from './formats.js';
import {sum} from './plan.js';
import {numberColumn, table, textColumn} from './table.js';

export function movedTable(moved, showName = String) {
  const columns = [
    {heading: 'Node', value: (node) => node.name, show: showName},
    textColumn('Operator', (node) => node.op),
    textColumn('From', (node) => node.from),
    textColumn('To', (node) => node.to),
    textColumn('Reason', (node) => node.reason),
  ];
  return moved.length > 0 && [html('h3', {}, 'Nodes that fall back'), table(columns, moved)];
}

function stageTables(plan) {
  const work = (layers) => sum(layers, (layer) => layer.operations);
  const stages = plan.stages.map((stage, index) => {
    const layers = plan.layers.filter((layer) => layer.stage === stage);
    return {index, layers, device: layers[0]?.device ?? stage.device, share: work(layers) / (work(plan.layers) || 1)};
  });
  const swatched = (text, {device}) =>
      html('span', {}, html('span', {class: 'swatch', tint: deviceColour(device)}), text);
  const stageName = (index) => swatched(`${index}: ${stages[index].device}`, stages[index]);
  const stageColumns = [
    {heading: 'Stage', value: (stage) => stage.index, show: stageName},
    numberColumn('Layers', (stage) => stage.layers.length),
    numberColumn('Arithmetic', (stage) => stage.share, shareText),
    {
      heading: 'Starts at',
      kind: 'clipped',
      value: ({layers}) => layers.flatMap((layer) => layer.origins)[0] ?? layers[0]?.name ?? '',
      show: (name, {layers}) => link(name, () => plan.choose(layers[0])),
    },
  ];
  const transferColumns = [
    textColumn('Tensor', (transfer) => transfer.name),
    {heading: 'From', value: (transfer) => transfer.from, show: stageName},
    {heading: 'To', value: (transfer) => transfer.to, show: stageName},
    numberColumn(plan.simulatesDla ? 'Size before conversion' : 'Size', (transfer) => transfer.bytes, bytesText),
  ];
  return [
    html('h3', {}, 'Stages'),
    table(stageColumns, stages),
    plan.flow.transfers.length > 0 && [html('h3', {}, 'Transfers'), table(transferColumns, plan.flow.transfers)],
  ];
}

export function placementSection(plan) {
  if (plan.stages.length < 2 && !plan.moved.length && !plan.summary.length) return null;
  const pieces =
      plan.summary.length > 0 && [html('h3', {}, 'Pieces'), html('p', {class: 'lines rows'}, plan.summary.join('\n'))];
  return section('placement', 'Placement', stageTables(plan), movedTable(plan.moved, (name) => plan.linkTo(name)),
                 pieces);
}
