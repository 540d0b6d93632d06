// Builds and updates elements. Strings only ever become text nodes.

const svgTags = new Set(["svg", "path", "rect", "circle", "line", "g", "text", "title"]);

export const $ = (id) => document.getElementById(id);

const present = (children) => children.flat(Infinity).filter(Boolean);

/** Makes an element. Attributes and children that are false or absent are left out. */
export function h(tag, { onclick = null, ...attributes } = {}, ...children) {
  const element = svgTags.has(tag) ? document.createElementNS("http://www.w3.org/2000/svg", tag) : document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) {
    if (value !== false && value != null) element.setAttribute(name, value);
  }
  element.onclick = onclick;
  element.append(...present(children));
  return element;
}

/**
 * Makes parent show children, changing only what differs, so that focus and
 * selected text outlive an update. Elements with one data-id are the same element.
 */
export function render(parent, ...children) {
  const focused = document.activeElement;
  patch(parent, present(children).map((child) => (child instanceof Node ? child : new Text(child))));
  if (focused !== document.activeElement && parent.contains(focused)) focused.focus({ preventScroll: true });
}

function patch(parent, wanted) {
  const identity = (node) => `${node.nodeName} ${node.dataset?.id}`;
  const spare = Map.groupBy(parent.childNodes, identity);
  const nodes = wanted.map((node) => update(spare.get(identity(node))?.shift(), node));
  for (const node of [...spare.values()].flat()) node.remove();
  nodes.forEach((node, i) => {
    if (parent.childNodes[i] !== node) parent.insertBefore(node, parent.childNodes[i]);
  });
}

function update(old, node) {
  if (!old) return node;
  if (old instanceof Text) {
    if (old.data !== node.data) old.data = node.data;
    return old;
  }
  for (const name of old.getAttributeNames()) {
    if (!node.hasAttribute(name)) old.removeAttribute(name);
  }
  for (const { name, value } of node.attributes) {
    if (old.getAttribute(name) !== value) old.setAttribute(name, value);
  }
  old.onclick = node.onclick;
  patch(old, [...node.childNodes]);
  return old;
}

/** Handles a form in place, with its fields by name. */
export function onSubmit(form, handle) {
  form.addEventListener("submit", (event) => {
    event.preventDefault();
    handle(Object.fromEntries(new FormData(form)));
  });
}
