// Every element is made here, and strings only ever become text nodes: a model's names cannot be read as markup.

function filled(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name === 'tint') {
      element.style.setProperty('--tint', value);
    } else if (name.startsWith('on')) {
      element.addEventListener(name.slice(2), value);
    } else if (value !== undefined) {
      element.setAttribute(name, value);
    }
  }
  for (const child of children.flat(Infinity)) {
    if (child) element.append(child);
  }
  return element;
}

/** Children may be nested arrays, and falsy ones are left out. */
export function html(tag, attributes = {}, ...children) {
  return filled(globalThis.document.createElement(tag), attributes, children);
}

export function svg(tag, attributes = {}, ...children) {
  return filled(globalThis.document.createElementNS('http://www.w3.org/2000/svg', tag), attributes, children);
}

export function note(text) {
  return html('p', {class: 'faint'}, text);
}

export function section(id, heading, ...children) {
  return html('section', {id}, html('h2', {}, heading), children);
}

export function list(items) {
  return html('ul', {}, items.map((item) => html('li', {}, item)));
}

export function link(text, onclick) {
  return html('button', {class: 'link', title: text, onclick}, text);
}

/** `entries` are pairs of a label and its colour. */
export function legend(entries) {
  const entry = ([label, tint]) => html('span', {}, html('span', {class: 'swatch', tint}), label);
  return html('div', {class: 'legend'}, entries.map(entry));
}

export function menu(label, choices, choose) {
  const options = choices.map((choice) => html('option', {}, choice));
  return html('label', {}, label + ' ', html('select', {onchange: (event) => choose(event.target.value)}, options));
}
