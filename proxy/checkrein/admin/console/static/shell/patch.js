// Makes the document match its views, and touches only what differs from the last views.
// So selection, focus and typed text stay, since the nodes that hold them do.

import { identified } from "./dom.js";

const SVG = "http://www.w3.org/2000/svg";
const drawn = new WeakMap(); // For each node, its { id, view }.

export function patch(parent, ...children) {
  patchChildren(parent, identified(children));
}

function patchChildren(parent, children) {
  const unused = new Map([...parent.childNodes].map((node) => [drawn.get(node)?.id, node]));
  const nodes = children.map(([id, view]) => {
    const node = unused.get(id) ?? create(parent, view.tag);
    unused.delete(id);
    update(node, id, view);
    return node;
  });
  // A node that is moved loses its focus and selection. With the old ones gone first, few need to be.
  const kept = new Set(nodes);
  for (const node of [...parent.childNodes]) if (drawn.has(node) && !kept.has(node)) node.remove();
  let next = parent.firstChild;
  for (const node of nodes) {
    if (node === next) next = next.nextSibling;
    else parent.insertBefore(node, next);
  }
}

function create(parent, tag) {
  if (tag === "#text") return document.createTextNode("");
  return tag === "svg" || parent.namespaceURI === SVG
    ? document.createElementNS(SVG, tag)
    : document.createElement(tag);
}

function update(node, id, view) {
  const before = drawn.get(node)?.view;
  if (before === view) return;
  drawn.set(node, { id, view });
  if (view.tag === "#text") return setText(node, view.properties.text);
  patchChildren(node, view.children); // First, since a select's value must be among its options.
  for (const name of Object.keys({ ...before?.properties, ...view.properties })) {
    if (view.properties[name] !== before?.properties[name]) setProperty(node, name, view.properties[name]);
  }
}

function setText(node, text) {
  if (node.data === text) return;
  if (text.startsWith(node.data))
    node.appendData(text.slice(node.length)); // This keeps a selection within it.
  else node.data = text;
}

function setProperty(element, name, value) {
  if (name === "key") return;
  if (name === "style") Object.assign(element.style, value);
  else if (name === "value") element.value = value ?? "";
  else if (name === "checked" || name.startsWith("on")) element[name] = value ?? null;
  else if (value === undefined || value === null || (value === false && !name.startsWith("aria-")))
    element.removeAttribute(name);
  else element.setAttribute(name, value === true && !name.startsWith("aria-") ? "" : value);
}
