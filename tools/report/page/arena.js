// Working memory over time: each buffer as a block, from the first layer that uses it to the last.

import {Chart, linearAxis} from './chart.js';
import {typeColour, typeKey} from './colours.js';
import {legend, note, section} from './elements.js';
import {bytesText, dimsText, typeText} from './formats.js';

/** A layer of several kernels can write over what its first one has read. Each block then gets half of the layer. */
function shareLayer(layer, blocks) {
  const meet = (a, b) => a.arena_offset < b.arena_offset + b.bytes && b.arena_offset < a.arena_offset + a.bytes;
  for (const early of blocks.filter((block) => block.last === layer)) {
    for (const late of blocks.filter((block) => block.first === layer && block.number > early.number)) {
      if (meet(early, late)) early.span[1] = late.span[0] = layer.index + 0.5;
    }
  }
}

function arenaBlocks(plan) {
  const blocks = plan.flow.buffers.map((buffer, number) => ({...buffer, number}));
  for (const layer of plan.layers) {
    for (const index of [...layer.flow.writes, ...layer.flow.reads]) {
      blocks[index].first ??= layer;
      blocks[index].last = layer;
    }
  }
  const inArena = (block) => block.arena_offset !== null && block.bytes > 0;
  for (const block of blocks) block.span = [block.first.index, block.last.index + 1];
  for (const layer of plan.layers) {
    shareLayer(layer, [...layer.flow.writes, ...layer.flow.reads].map((index) => blocks[index]).filter(inArena));
  }
  return blocks.filter(inArena);
}

export function arenaSection(plan) {
  const blocks = arenaBlocks(plan);
  if (!blocks.length) return null;
  const largest = plan.flow.stages.reduce((most, stage) => Math.max(most, stage.arena_bytes), 0);
  const chart =
      new Chart(linearAxis('layer', plan.layers.length), linearAxis('offset', largest, 2, bytesText), 1320, 280);
  for (const {name, dtype, dims, bytes, first, span, arena_offset: offset} of blocks) {
    chart.box(span, [offset, offset + bytes],
              {class: 'mark block', tint: typeColour(dtype), onclick: () => plan.choose(first)},
              `${name}\n${typeText(dtype)} ${dimsText(dims)}, ${bytesText(bytes)}`);
  }
  const remarks = [
    'Each block is a buffer while it is needed, at the tuned shapes.',
    plan.stages.length > 1 && 'Each stage has an arena of its own.',
    plan.flow.stages.some((stage) => stage.items > 1) && 'The CPU works on one item of the batch at a time.',
    plan.simulatesDla && `This is the simulation's memory; the DLA's pools are under Placement.`,
  ];
  return section('arena', 'The arena over time', note(remarks.filter(Boolean).join(' ')), chart.element,
                 legend(typeKey(blocks.map((block) => block.dtype))));
}
