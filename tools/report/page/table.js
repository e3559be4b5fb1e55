import {html, link} from './elements.js';

/**
 * A table that sorts by any column. Each column has a `heading` and a `value` to sort a row by, and may have a way to
 * `show` that value and its row, and a `kind`: 'number' or 'clipped'.
 */
export function table(columns, rows, firstSortedBy) {
  const cell = (column, row) => {
    const shown = (column.show ?? String)(column.value(row), row);
    return html('td', {class: column.kind, title: typeof shown === 'string' ? shown : undefined}, shown);
  };
  const entries = rows.map((row) => ({row, element: html('tr', {}, columns.map((column) => cell(column, row)))}));
  const body = html('tbody', {}, entries.map((entry) => entry.element));

  const sortBy = (column) => {
    const heading = headings[columns.indexOf(column)];
    const before = heading.getAttribute('aria-sort');
    const descending = before ? before === 'ascending' : column.kind === 'number';
    headings.forEach((other) => other.removeAttribute('aria-sort'));
    heading.setAttribute('aria-sort', descending ? 'descending' : 'ascending');
    const order = (a, b) => (a > b) - (a < b);
    entries.sort((a, b) => (descending ? -1 : 1) * order(column.value(a.row), column.value(b.row)));
    for (const entry of entries) body.append(entry.element);
  };
  const headings =
      columns.map((column) => html('th', {class: column.kind}, link(column.heading, () => sortBy(column))));
  if (firstSortedBy) sortBy(firstSortedBy);
  return html('div', {class: 'rows'}, html('table', {}, html('thead', {}, html('tr', {}, headings)), body));
}

export function textColumn(heading, value) {
  return {heading, value};
}

export function numberColumn(heading, value, show) {
  return {heading, value, show, kind: 'number'};
}
