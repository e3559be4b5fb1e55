import {svg} from './elements.js';

const MARGIN = {
  left: 62,
  right: 12,
  top: 22,
  bottom: 36
};

function steps(first, last, step) {
  return Array.from({length: Math.floor((last - first) / step) + 1}, (_, i) => first + i * step);
}

/** Whole powers of ten, around all the positive `values`. */
export function logAxis(title, values) {
  const powers = values.filter((value) => value > 0).map(Math.log10);
  const low = Math.floor(powers.reduce((a, b) => Math.min(a, b)));
  const high = Math.floor(powers.reduce((a, b) => Math.max(a, b))) + 1;
  const label = (power) => Math.abs(power) < 4 && high - low < 6 ? String(Number('1e' + power)) : '1e' + power;
  return {
    title,
    position: (value) => (Math.log10(value) - low) / (high - low),
    ticks: steps(low, high, Math.ceil((high - low) / 8)).map((power) => [10 ** power, label(power)]),
  };
}

/** From zero to `most`, with ticks at multiples of a power of `base`. */
export function linearAxis(title, most, base = 10, label = String) {
  const unit = base ** Math.max(0, Math.floor(Math.log(most / 8) / Math.log(base)));
  const step = unit * [1, 2, 5, 10].find((factor) => most / (unit * factor) <= 8);
  return {title, position: (value) => value / most, ticks: steps(0, most, step).map((tick) => [tick, label(tick)])};
}

/** Axes and a grid, to add marks to. What lies beyond an axis is drawn at its end. */
export class Chart {
  constructor(across, up, width, height) {
    const within = (share) => Math.min(1, Math.max(0, share));
    this.left = MARGIN.left;
    this.right = width - MARGIN.right;
    this.top = MARGIN.top;
    this.bottom = height - MARGIN.bottom;
    this.x = (value) => this.left + within(across.position(value)) * (this.right - this.left);
    this.y = (value) => this.bottom - within(up.position(value)) * (this.bottom - this.top);
    this.element = svg('svg', {class: 'chart', viewBox: `0 0 ${width} ${height}`, 'aria-label': up.title});

    for (const [value, label] of up.ticks) {
      const y = this.y(value);
      this.add('line', {class: 'grid', x1: this.left, x2: this.right, y1: y, y2: y});
      this.label(label, this.left - 6, y + 4, 'end');
    }
    for (const [value, label] of across.ticks) this.label(label, this.x(value), this.bottom + 16, 'middle');
    this.label(across.title, this.right, height - 4, 'end');
    this.label(up.title, 0, 11, 'start');
  }

  add(tag, attributes, ...children) {
    this.element.append(svg(tag, attributes, children));
  }

  label(text, x, y, anchor, kind) {
    this.add('text', {x, y, 'text-anchor': anchor, class: kind}, text);
  }

  line(kind, points) {
    this.add('polyline', {class: kind, points: points.map(([x, y]) => `${this.x(x)},${this.y(y)}`).join(' ')});
  }

  box([left, right], [low, high], attributes, hint) {
    const [x, y] = [this.x(left), this.y(high)];
    const size = {width: Math.max(0.5, this.x(right) - x), height: Math.max(0.5, this.y(low) - y)};
    this.add('rect', {x, y, ...size, ...attributes}, hint && svg('title', {}, hint));
  }

  dot(x, y, attributes, hint) {
    this.add('circle', {class: 'mark', cx: this.x(x), cy: this.y(y), r: 3.2, ...attributes}, svg('title', {}, hint));
  }
}
