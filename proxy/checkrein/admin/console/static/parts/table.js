import { h } from "../shell/dom.js";
import { linkWith } from "../shell/links.js";

/**
 * A column is { title, cell(item), class }, and the class "number" aligns it right. One that is false is left out.
 * With `keyOf`, a row keeps its selection and focus when others arrive above it.
 */
export function table(columns, items, keyOf = () => undefined) {
  const shown = columns.filter(Boolean);
  const title = (column) => h("th", { key: column.title, scope: "col", class: column.class }, column.title);
  const cell = (item) => (column) =>
    h("td", { key: column.title, class: column.class, "data-label": column.title }, column.cell(item));
  const row = (item) => h("tr", { key: keyOf(item) }, shown.map(cell(item)));
  return h("table", h("thead", h("tr", shown.map(title))), h("tbody", items.map(row)));
}

/** Links to the first page and the next, for a list that the API gives with a cursor. */
export function pager({ cursor }, next) {
  return h(
    "p.pager",
    cursor && h("a", { href: linkWith({}) }, "Newest"),
    next && h("a", { href: linkWith({ cursor: next }) }, "Older"),
  );
}
