// Joins what the engine, its dataflow, a benchmark and a comparison each know of a layer.

import {link} from './elements.js';

export function sum(items, value) {
  return items.reduce((total, item) => total + value(item), 0);
}

/** A tensor that the model has no name for is called after its node, as in "Conv_3 (conv)". */
function nodeOf(tensor) {
  return tensor.replace(/ \(\w+\)$/, '');
}

/** Gives a function from names to the records that go by any of them. */
function byName(records, namesOf = (record) => [record.name]) {
  const groups = new Map();
  for (const record of records) {
    for (const name of namesOf(record)) groups.set(name, [...groups.get(name) ?? [], record]);
  }
  return (names) => [...new Set(names.flatMap((name) => groups.get(name) ?? []))];
}

function timeSource(layers, measurement) {
  if (measurement) return 'benchmark';
  const timed = layers.filter((layer) => layer.microseconds);
  if (!timed.length) return null;
  // A layer with a single tactic is not timed, so the tuner's figures hold if they make up most of the sum.
  const measured = timed.filter((layer) => layer.tactics[0].measured);
  const time = (layer) => layer.microseconds;
  return sum(measured, time) > sum(timed, time) / 2 ? 'tuner' : 'estimate';
}

export class Plan {
  constructor(data, index) {
    Object.assign(this, data.engine.plans[index]);
    this.engine = data.engine;
    this.flow = data.flows[index];
    this.measurement = data.measurement;
    this.comparison = data.comparison?.target === this.target ? data.comparison : null;
    this.simulatesDla = this.stages.some((stage) => stage.simulates);
    const isTuned = (input) => String(this.measurement.shapes[input.name]) === String(input.opt);
    this.atOtherShapes = Boolean(this.measurement) && !this.engine.inputs.every(isTuned);
    this.checkedTarget = data.checked_target;
    this.listeners = [];
    this.layers = this.joinLayers();
    this.timeSource = timeSource(this.layers, this.measurement);
    this.microseconds = sum(this.layers, (layer) => layer.microseconds);

    this.owners = new Map();
    for (const layer of this.layers) {
      for (const name of [...layer.origins, ...layer.tensors]) this.owners.set(name, layer);
    }
  }

  /** The share of the arithmetic in each type. A plan for another kind of device may not have kept the build's. */
  workShares() {
    const kind = (target) => target.split(':')[0];
    if (kind(this.target) === kind(this.checkedTarget)) return this.engine.precision.work_share;
    const shares = {};
    const total = sum(this.layers, (layer) => layer.operations);
    for (const {arithmetic, operations} of this.layers.filter((layer) => layer.operations > 0)) {
      shares[arithmetic] = (shares[arithmetic] ?? 0) + operations / total;
    }
    return shares;
  }

  /** The layer that holds a node or writes a tensor, if that is known. */
  layerOf(name) {
    return this.owners.get(name) ?? this.owners.get(nodeOf(name));
  }

  /** The name, as a way to choose its layer if it has one. */
  linkTo(name) {
    return this.layerOf(name) ? link(name, () => this.choose(this.layerOf(name))) : name;
  }

  joinLayers() {
    const repairsOf = byName(this.engine.precision.repairs, ({name}) => [name, nodeOf(name)]);
    const movesOf = byName(this.moved);
    const rangesOf = byName(this.engine.precision.ranges);
    const errorsOf = byName(this.comparison?.layers ?? [], (layer) => [layer.tensor]);
    const placed = this.stages.flatMap((stage) => stage.layers.map((layer) => ({stage, layer})));
    return placed.map(({stage, layer}, index) => {
      const flow = this.flow.layers[index];
      const tensors = [...layer.outputs, ...flow.writes.map((buffer) => this.flow.buffers[buffer].name)];
      const timing = this.measurement?.layers[index];
      return {
        ...layer,
        index,
        stage,
        flow,
        tensors,
        name: layer.name || tensors[0] || 'unnamed',
        device: stage.simulates ? `${stage.simulates} (simulated)` : stage.device,
        microseconds: (timing ?? layer.tactics[0])?.microseconds ?? 0,
        // Work is counted at the tuned shapes, and says nothing of a benchmark at others.
        workKnown: !this.atOtherShapes,
        repairs: repairsOf([...layer.origins, ...layer.outputs]),
        moves: movesOf(layer.origins),
        ranges: rangesOf(layer.outputs),
        errors: errorsOf(layer.outputs),
      };
    });
  }

  /** `reveal` says that the choice was made outside the graph. */
  choose(layer, reveal = true) {
    if (layer) this.listeners.forEach((listener) => listener(layer, reveal));
  }

  onChoice(listener) {
    this.listeners.push(listener);
  }
}
