// Pages describe what they show, and `patch` changes only what differs, so focus and video survive each redraw.
// Text only ever becomes text nodes and attribute values. Nothing is parsed as markup.

const SVG = "http://www.w3.org/2000/svg";

/** `selector` is a tag and any classes, as in "p.note". `props` may be left out. False and null children are dropped. */
export function h(selector, ...rest) {
  const [tag, ...classes] = selector.split(".");
  const props = rest[0]?.constructor === Object && !rest[0].tag ? { ...rest.shift() } : {};
  props.class = [...classes, props.class].flat().filter(Boolean).join(" ") || null;
  return { tag, props, children: rest };
}

export function patch(parent, ...children) {
  const counts = {};
  const wanted = children
    .flat(Infinity)
    .filter((child) => child || child === 0)
    .map((child) => {
      const kind = `${child.tag} ${child.props?.key}`;
      return [`${kind} ${(counts[kind] = (counts[kind] ?? 0) + 1)}`, child];
    });
  const keys = new Set(wanted.map(([key]) => key));
  const existing = new Map();
  for (const node of [...parent.childNodes]) keys.has(node.key) ? existing.set(node.key, node) : node.remove();
  let place = parent.firstChild;
  for (const [key, child] of wanted) {
    const node = existing.get(key) ?? Object.assign(created(child, parent), { key });
    update(node, child);
    if (node === place) place = place.nextSibling;
    else parent.insertBefore(node, place);
  }
}

function created({ tag }, parent) {
  if (!tag) return document.createTextNode("");
  return tag === "svg" || parent.namespaceURI === SVG ? document.createElementNS(SVG, tag) : document.createElement(tag);
}

function update(node, child) {
  if (!child.tag) {
    if (node.data !== String(child)) node.data = child;
    return;
  }
  const before = node.props ?? {};
  for (const name in { ...before, ...child.props }) {
    const value = child.props[name];
    if (name === "key" || value === before[name]) continue;
    if (name.startsWith("on")) node[name] = value;
    else if (name === "style") node.style.cssText = value ?? "";
    else if (value === false || value == null) node.removeAttribute(name);
    else node.setAttribute(name, value === true ? "" : value);
  }
  node.props = child.props;
  // A custom element draws its own content.
  if (!child.tag.includes("-")) patch(node, child.children);
}

let draw = () => {};
let drawing = false;

export function onRedraw(callback) {
  draw = callback;
}

/** Many calls in a row draw once. */
export function redraw() {
  if (drawing) return;
  drawing = true;
  setTimeout(() => {
    drawing = false;
    draw();
  });
}
