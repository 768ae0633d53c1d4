// Parts that several pages are built from.
import { loaded, query } from "./api.js";
import { h, patch, redraw } from "./dom.js";

export const button = (label, onclick, props = {}) => h("button", { type: "button", key: label, onclick, ...props }, label);

export const link = (label, href) => h("a", { href }, label);

export const cameraLink = (name) => (name === null ? "The service" : link(name, `#/cameras/${encodeURIComponent(name)}`));

export const panel = (title, ...content) => h("section.panel", { key: title }, h("h2", title), content);

export const heading = (title, ...tools) => h("div.heading", h("h1", { tabindex: -1 }, title), h("div.tools", tools));

export const empty = (text) => h("p.empty", text);

/** `rows` are [name, value]. Those with no value are left out. */
export function facts(rows) {
  const known = rows.filter((row) => row && (row[1] || row[1] === 0));
  return h("dl", known.map(([name, value]) => [h("dt", name), h("dd", value)]));
}

/** `columns` maps each heading to a function of an item. */
export function table(label, items, columns, none, keyOf = (item) => item.id ?? item.name) {
  if (!items.length) return empty(none);
  const head = h("tr", Object.keys(columns).map((name) => h("th", { scope: "col" }, name)));
  const rows = items.map((item) => h("tr", { key: keyOf(item) }, Object.values(columns).map((cell) => h("td", [cell(item)]))));
  return h("div.scroll", { role: "region", "aria-label": label, tabindex: 0 }, h("table", h("thead", head), h("tbody", rows)));
}

/** What `view` makes of an address's data, once that has come. */
export function fetched(path, view, everyMs = undefined) {
  const { data, error } = loaded(path, everyMs);
  return [error && h("p.problem", { role: "alert" }, error), data ? view(data) : !error && empty("Loading…")];
}

export const here = () => location.hash.split("?")[0];

export const parameters = () => Object.fromEntries(new URLSearchParams(location.hash.split("?")[1]));

/** A page's filters are in its address, so that a view can be handed on. */
export function setParameters(changes) {
  location.hash = here() + query({ ...parameters(), cursor: null, ...changes });
}

export function pager({ next }) {
  const older = next !== null && button("Older", () => setParameters({ cursor: next }));
  return h("div.tools.pager", parameters().cursor && button("Newest", () => setParameters({})), older);
}

const options = (choices, chosen) => choices.map(([value, label]) => h("option", { value, selected: String(value) === String(chosen) }, label));

/** A labelled control. With `choices`, pairs of a value and a label, it is a list. */
export function field(label, name, { choices, value, lines, ...props } = {}) {
  const control = choices
    ? h("select", { name, ...props }, options(choices, value ?? ""))
    : lines
      ? h("textarea", { name, rows: lines, maxlength: 2000, ...props }, value)
      : h("input", { name, value, ...props });
  return h("label.field", { key: name }, h("span", label), control);
}

export function filter(label, name, props = {}) {
  const onchange = ({ target }) => setParameters({ [name]: target.value });
  return field(label, name, { ...props, value: parameters()[name] ?? props.value, onchange });
}

export function toggle(label, choices, chosen, choose) {
  const one = ([value, text]) => button(text, () => (choose(value), redraw()), { "aria-pressed": String(value === chosen) });
  return h("div.toggle", { role: "group", "aria-label": label }, choices.map(one));
}

export const notice = { text: null };

/** For a button's work. A failure shows in a banner. */
export const attempt = (work) => async () => {
  notice.text = await work().then(
    () => null,
    (error) => error.message,
  );
  redraw();
};

const running = new Set();

/** A button for work that takes a while. `key` tells it from the same button of another camera. */
export function slowButton(label, key, work, props = {}) {
  const id = `${label} ${key}`;
  async function onclick() {
    if (running.has(id)) return;
    running.add(id);
    redraw();
    await attempt(work)();
    running.delete(id);
  }
  return button(running.has(id) ? "Working…" : label, onclick, { ...props, key: label, "aria-busy": String(running.has(id)) });
}

/** A form in a dialog. It stays open, with what was typed, until `submit` succeeds. What `submit` returns is shown. */
export function ask(title, action, fields, submit) {
  const dialog = document.querySelector("dialog");
  const head = h("h2", { id: "dialog-title" }, title);
  let busy = false;
  async function onsubmit(event) {
    event.preventDefault();
    if (busy) return;
    busy = true;
    draw();
    try {
      const result = await submit(Object.fromEntries(new FormData(event.target)));
      // Another dialog may have taken its place meanwhile.
      if (!event.target.isConnected) return;
      if (result?.tag) patch(dialog, h("div", head, result, h("div.tools", button("Done", () => dialog.close()))));
      else dialog.close();
    } catch (error) {
      busy = false;
      if (event.target.isConnected) draw(error.message);
    }
  }
  function draw(problem) {
    const buttons = h("div.tools", h("button.primary", busy ? "Working…" : action), button("Cancel", () => dialog.close()));
    patch(dialog, h("form", { onsubmit }, head, fields, problem && h("p.problem", { role: "alert" }, problem), buttons));
  }
  patch(dialog);
  draw();
  if (dialog.open) dialog.querySelector("button:last-child").focus();
  else dialog.showModal();
}
