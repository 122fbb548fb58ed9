// Builds and updates elements. Strings only ever become text nodes or the
// values of attributes, so nothing that a user wrote can become markup.

const handlers = ['onclick', 'onchange', 'oninput', 'onsubmit'];

function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes ?? {})) {
    if (handlers.includes(name)) element[name] = value;
    else if (value !== false && value != null) element.setAttribute(name, value === true ? '' : value);
  }
  // What a BMC or an agent sent may be of any type.
  element.append(...present(children).map((child) => (typeof child === 'object' && !(child instanceof Node) ? JSON.stringify(child) : child)));
  return element;
}

// present leaves out what a condition that failed has left behind.
export const present = (children) => children.flat(Infinity).filter((child) => child != null && child !== false && child !== '');

// h('a.x.y', {href}, ...children) makes an HTML element with the classes x and y.
export function h(selector, attributes, ...children) {
  const [tag, ...classes] = selector.split('.');
  const element = fill(document.createElement(tag), attributes, children);
  if (classes.length) element.classList.add(...classes);
  return element;
}

export const svg = (tag, attributes, ...children) =>
  fill(document.createElementNS('http://www.w3.org/2000/svg', tag), attributes, children);

// update gives parent these children with as few changes as it can, so that
// focus, a selection and scrolling outlast a live update. An element with a
// data-key is only ever paired with one that has the same.
export function update(parent, ...children) {
  const focused = parent.contains(document.activeElement) && document.activeElement;
  pair(parent, [...h('div', null, children).childNodes]);
  if (focused && focused !== document.activeElement) (focused.isConnected ? focused : parent).focus({ preventScroll: true });
}

const identity = (node) => `${node.nodeName} ${node.dataset?.key ?? ''}`;

function pair(parent, wanted) {
  const spare = new Map();
  for (const old of parent.childNodes) spare.set(identity(old), [...(spare.get(identity(old)) ?? []), old]);
  const nodes = wanted.map((node) => {
    const old = spare.get(identity(node))?.shift();
    return old ? patch(old, node) : node;
  });
  for (const unused of [...spare.values()].flat()) unused.remove();
  nodes.forEach((node, i) => {
    if (parent.childNodes[i] !== node) parent.insertBefore(node, parent.childNodes[i] ?? null);
  });
}

function patch(old, node) {
  if (old.nodeType === Node.TEXT_NODE) {
    if (old.data !== node.data) old.data = node.data;
    return old;
  }
  // Whether a <details> is open is the reader's choice.
  for (const name of old.getAttributeNames()) if (!node.hasAttribute(name) && name !== 'open') old.removeAttribute(name);
  for (const { name, value } of node.attributes) if (old.getAttribute(name) !== value) old.setAttribute(name, value);
  for (const name of handlers) old[name] = node[name];
  const chosen = node.value;
  pair(old, [...node.childNodes]);
  if (old.nodeName === 'SELECT' && old.value !== chosen) old.value = chosen;
  return old;
}

// announce has a screen reader say text.
export function announce(text) {
  document.getElementById('announcement').textContent = text;
}
