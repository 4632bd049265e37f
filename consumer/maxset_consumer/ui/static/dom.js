// Makes and replaces elements. Users' text only ever becomes text nodes.

export const byId = (id) => document.getElementById(id);

export function element(tag, className, ...children) {
  const node = document.createElement(tag);
  if (className) node.className = className;
  node.append(...children);
  return node;
}

export function withAttributes(node, attributes) {
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  return node;
}

// `key` says what it stands for, so that focus can stay on that through an update.
export function keyed(node, key) {
  return withAttributes(node, { "data-key": JSON.stringify(key) });
}

export function button(className, key, onClick, ...children) {
  const node = keyed(element("button", className, ...children), key);
  node.addEventListener("click", onClick);
  return node;
}

export const chip = (item) => element("bdi", "item", item);
export const chips = (items) => element("span", "items", ...items.map(chip));

// Leaves what is unchanged alone, so that an open menu stays open and screen readers stay quiet.
export function fill(parent, nodes) {
  const old = [...parent.children];
  if (old.length === nodes.length && old.every((node, index) => node.isEqualNode(nodes[index]))) return;
  const focused = parent.contains(document.activeElement) && document.activeElement.dataset.key;
  parent.replaceChildren(...nodes);
  if (!focused) return;
  const heir = [...parent.querySelectorAll("[data-key]")].find((node) => node.dataset.key === focused);
  // If its row has left, the next Tab starts from the same list and not from the top of the page.
  (heir ?? withAttributes(parent, { tabindex: -1 })).focus({ preventScroll: true });
}
