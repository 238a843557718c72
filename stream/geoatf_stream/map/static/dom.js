// Whatever comes from a feed reaches the page through these, as text and never as markup.

export const $ = (id) => document.getElementById(id);

export function node(tag, ...children) {
  const made = document.createElement(tag);
  made.append(...children);
  return made;
}

/** Leaves the same text alone, so that a screen reader does not repeat it and a selection survives. */
export function setText(element, text) {
  if (element.textContent !== text) element.textContent = text;
}

export function write(texts) {
  for (const [id, text] of Object.entries(texts)) setText($(id), text);
}

export function fillTable(table, rows) {
  const cells = (texts) => texts.map((text) => node("td", text));
  const body = node("tbody", ...rows.map((texts) => node("tr", ...cells(texts))));
  if (!body.isEqualNode(table.tBodies[0])) table.tBodies[0].replaceWith(body);
}

/** Gives a list one row for each item, by `id`. The row with the focus is never moved, since that would drop it. */
export function keepRows(list, items, template, fill) {
  const old = new Map([...list.children].map((row) => [row.dataset.id, row]));
  const rows = items.map((item) => {
    const row = old.get(item.id) ?? template.content.firstElementChild.cloneNode(true);
    old.delete(item.id);
    row.dataset.id = item.id;
    fill(row, item);
    return row;
  });
  for (const row of old.values()) row.remove();
  const focused = rows.indexOf(document.activeElement);
  rows.forEach((row, k) => {
    if (list.children[k] === row) return;
    if (k === focused) row.after(...[...list.children].slice(k, [...list.children].indexOf(row)));
    else list.insertBefore(row, list.children[k] ?? null);
  });
}
