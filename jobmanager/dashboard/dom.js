// A small virtual DOM: each update describes the whole page, and the document is patched to match.
// Elements are reused, which preserves focus, selection and scrolling. A string only ever
// becomes a text node or an attribute's value, never markup.

const SVG = "http://www.w3.org/2000/svg";

/** @type {WeakMap<Node, View>} */
const shown = new WeakMap();

/**
 * Describes an element. A prop is an attribute, a handler such as `onclick`, or `style` as an
 * object. An element whose `key` changes is recreated.
 * @param {string} selector A tag and its classes: "span.pill.good".
 * @param {Record<string, unknown>} [props]
 * @param {Child[]} children
 * @returns {View}
 */
export function h(selector, props = {}, ...children) {
  const [tag, ...classes] = selector.split(".");
  const className = [...classes, props.class].filter(Boolean).join(" ");
  return { tag, props: { ...props, class: className || null }, children: flatten(children) };
}

/**
 * A child that is left out keeps its place as empty text, so those after it do not shift.
 * @param {Child} child
 * @returns {(View | string)[]}
 */
function flatten(child) {
  if (Array.isArray(child)) return child.flatMap(flatten);
  if (child === false || child === null || child === undefined) return [""];
  return [typeof child === "number" ? String(child) : child];
}

/**
 * Makes `content` the children of `parent`.
 * @param {Element} parent
 * @param {Child} content
 */
export function render(parent, content) {
  const views = flatten(content);
  views.forEach((view, index) => {
    const old = parent.childNodes[index];
    const node = old && fits(old, view) ? old : create(view, parent);
    if (typeof view !== "string") update(/** @type {HTMLElement} */ (node), view);
    else if (node.nodeValue !== view) node.nodeValue = view;
    if (!old) parent.append(node);
    else if (node !== old) old.replaceWith(node);
  });
  while (parent.childNodes.length > views.length) parent.lastChild?.remove();
}

/**
 * @param {Node} node
 * @param {View | string} view
 */
function fits(node, view) {
  if (typeof view === "string") return node instanceof Text;
  const before = shown.get(node);
  return before?.tag === view.tag && before.props.key === view.props.key;
}

/**
 * @param {View | string} view
 * @param {Element} parent
 */
function create(view, parent) {
  if (typeof view === "string") return new Text();
  const drawn = view.tag === "svg" || parent.namespaceURI === SVG;
  return drawn ? document.createElementNS(SVG, view.tag) : document.createElement(view.tag);
}

/**
 * @param {HTMLElement} element
 * @param {View} view
 */
function update(element, view) {
  const before = shown.get(element)?.props ?? {};
  for (const name of Object.keys({ ...before, ...view.props })) {
    const value = view.props[name];
    if (name === "key" || value === before[name]) continue;
    if (name.startsWith("on")) {
      Reflect.set(element, name, value ?? null);
    } else if (name === "style") {
      for (const old of Object.keys(before.style ?? {})) element.style.removeProperty(old);
      for (const [key, text] of Object.entries(value ?? {})) element.style.setProperty(key, text);
    } else if (value === false || value === null || value === undefined) {
      element.removeAttribute(name);
    } else {
      element.setAttribute(name, value === true ? "" : String(value));
    }
  }
  shown.set(element, view);
  render(element, view.children);
}

/** Asks for the page to be described again, after a change that the user made. */
export function redraw() {
  dispatchEvent(new Event("weir-redraw"));
}
