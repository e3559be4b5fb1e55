import {svg} from './elements.js';

const PADDING = 16;
const LEAST_LEGIBLE_SCALE = 0.3;
const LEAST_DRAG_PIXELS = 4;

/** A drawing that pans by dragging, and zooms by pinching or with Ctrl and the wheel. */
export class Viewport {
  constructor(content, size) {
    this.content = content;
    this.size = size;
    this.element = svg('svg', {class: 'graph', 'aria-label': 'The fused graph'}, content);
    this.element.addEventListener('wheel', (event) => this.wheel(event), {passive: false});
    this.element.addEventListener('pointerdown', (event) => this.drag(event));
  }

  moveTo(x, y, scale) {
    Object.assign(this, {x, y, scale});
    this.content.setAttribute('transform', `translate(${x} ${y}) scale(${scale})`);
    this.element.classList.toggle('distant', scale < LEAST_LEGIBLE_SCALE);
  }

  centre(point, scale = Math.max(this.scale, 1)) {
    const {width, height} = this.element.getBoundingClientRect();
    this.moveTo(width / 2 - point.x * scale, height / 2 - point.y * scale, scale);
  }

  fit() {
    const {width, height} = this.element.getBoundingClientRect();
    const scale = Math.min(1.2, (width - 2 * PADDING) / this.size.width, (height - 2 * PADDING) / this.size.height);
    this.centre({x: this.size.width / 2, y: this.size.height / 2}, scale);
  }

  /** The point under `event`, or else the middle, stays where it is. */
  zoom(factor, event) {
    const box = this.element.getBoundingClientRect();
    const [x, y] = event ? [event.clientX - box.left, event.clientY - box.top] : [box.width / 2, box.height / 2];
    const change = Math.min(4, Math.max(0.005, this.scale * factor)) / this.scale;
    this.moveTo(x - (x - this.x) * change, y - (y - this.y) * change, this.scale * change);
  }

  wheel(event) {
    if (!event.ctrlKey && !event.metaKey) return;  // The wheel alone scrolls the page.
    event.preventDefault();
    this.zoom(Math.exp(-Math.sign(event.deltaY) * Math.min(0.3, Math.abs(event.deltaY) / 100)), event);
  }

  drag(start) {
    const [x, y] = [this.x, this.y];
    const ended = new AbortController();
    const follow = (event) => {
      const [right, down] = [event.clientX - start.clientX, event.clientY - start.clientY];
      // Capturing the pointer any sooner would take clicks away from the nodes.
      if (Math.hypot(right, down) > LEAST_DRAG_PIXELS) this.element.setPointerCapture(event.pointerId);
      this.moveTo(x + right, y + down, this.scale);
    };
    globalThis.addEventListener('pointermove', follow, {signal: ended.signal});
    for (const end of ['pointerup', 'pointercancel']) {
      globalThis.addEventListener(end, () => ended.abort(), {signal: ended.signal});
    }
  }
}
