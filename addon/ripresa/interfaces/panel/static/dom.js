// Builds elements, and brings a page up to date without disturbing focus, typing or scrolling.
// Strings only ever become text nodes, so nothing that a flow or a device says can be markup.

const EVENTS = ["onclick", "oninput", "onchange", "onsubmit", "onkeydown"];

/** `h("a.button.primary", {href}, child, ...)`. The attributes may be left out. */
export function h(selector, ...rest) {
  const [tag, ...classes] = selector.split(".");
  const element = document.createElement(tag);
  const attributes = rest[0]?.constructor === Object ? rest.shift() : {};
  for (const [name, value] of Object.entries(attributes)) {
    if (EVENTS.includes(name)) element[name] = value;
    else if (name === "class") classes.push(value);
    else if (name === "key") element.dataset.key = value;
    else if (value === true) element.setAttribute(name, "");
    else if (value !== false && value != null) element.setAttribute(name, value);
  }
  if (classes.some(Boolean)) element.className = classes.filter(Boolean).join(" ");
  element.append(...rest.flat(Infinity).filter((child) => child || child === 0));
  return element;
}

const identity = (node) => `${node.nodeName} ${node.dataset?.key ?? ""}`;

/** An element stays as long as its tag and `key` do, so a button never changes its question. */
export function patch(parent, wanted) {
  const spare = new Map();
  for (const node of parent.childNodes) {
    if (!spare.has(identity(node))) spare.set(identity(node), []);
    spare.get(identity(node)).push(node);
  }
  const nodes = wanted.map((fresh) => {
    const old = spare.get(identity(fresh))?.shift();
    if (old) update(old, fresh);
    return old ?? fresh;
  });
  for (const node of [...spare.values()].flat()) node.remove();
  let place = parent.firstChild;
  for (const node of nodes) {
    if (node === place) place = place.nextSibling;
    else parent.insertBefore(node, place);
  }
}

function update(old, fresh) {
  if (old.nodeType === Node.TEXT_NODE) {
    if (old.data !== fresh.data) old.data = fresh.data;
    return;
  }
  // Whether something is folded out is the reader's choice.
  for (const name of new Set([...old.getAttributeNames(), ...fresh.getAttributeNames()])) {
    const value = fresh.getAttribute(name);
    if (name === "open" || value === old.getAttribute(name)) continue;
    if (value === null) old.removeAttribute(name);
    else old.setAttribute(name, value);
  }
  for (const name of EVENTS) old[name] = fresh[name];
  patch(old, [...fresh.childNodes]);
}

/** Asks the app to draw the page again, after a change in what the page itself keeps. */
export const redraw = () => dispatchEvent(new Event("redraw"));
/** Asks the app to fetch the page's data again. */
export const reload = () => dispatchEvent(new Event("reload"));
