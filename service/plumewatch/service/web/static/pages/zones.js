// Draws and lists a camera's zones and masks. `draft` has its settings, and `change` takes new values for some.
import { PRIORITIES } from "../alarms.js";
import { cameraPath, may } from "../api.js";
import { boxStyle, fitFilm, livePicture } from "../cameras.js";
import { h, redraw } from "../dom.js";
import { words } from "../format.js";
import { ask, button, field, panel, table, toggle } from "../widgets.js";

export const SENSITIVITIES = ["lowest", "low", "normal", "high", "highest"];
const EDGES = ["Left", "Top", "Right", "Bottom"];
const SMALLEST = 0.01;

let tool = "zones";
let dragged = null;

const inherited = (values) => [["", "The camera's"], ...values.map((value) => [value, words(value)])];

function edit(kind, index, area, draft, change) {
  const edges = EDGES.map((label, at) => field(`${label}, %`, label, { type: "number", min: 0, max: 100, step: "any", required: true, value: +(100 * area.box[at]).toFixed(1) }));
  const own =
    kind === "masks"
      ? field("What it hides", "name", { maxlength: 64, value: area.name })
      : [
          field("Equipment tag", "equipment", { required: true, maxlength: 64, pattern: ".*\\S.*", value: area.equipment }),
          field("Priority", "priority", { choices: inherited(PRIORITIES), value: area.priority }),
          field("Sensitivity", "sensitivity", { choices: inherited(SENSITIVITIES), value: area.sensitivity }),
          field("Zoom", "zoom", { choices: [[true, "Also judge it close up"], [false, "Off"]], value: area.zoom ?? true }),
        ];
  ask(kind === "masks" ? "Mask" : "Zone", "Done", [own, h("div.edges", edges)], ({ name, equipment, priority, sensitivity, zoom, ...values }) => {
    const box = EDGES.map((label) => +(values[label] / 100).toFixed(4));
    if (Math.min(box[2] - box[0], box[3] - box[1]) < SMALLEST - 1e-9) throw new Error("Right and bottom must be at least 1% beyond left and top.");
    const facts = kind === "masks" ? { name: name.trim() || null } : { equipment, priority: priority || null, sensitivity: sensitivity || null, zoom: zoom === "true" };
    change({ [kind]: draft[kind].toSpliced(index, 1, { box, view: area.view, ...facts }) });
  });
}

function drawing(view, draft, change) {
  const point = ({ currentTarget, clientX, clientY }) => {
    const { left, top, width, height } = currentTarget.getBoundingClientRect();
    return [(clientX - left) / width, (clientY - top) / height].map((share) => Math.min(1, Math.max(0, share)));
  };
  return {
    class: "drawing",
    onpointerdown(event) {
      event.currentTarget.setPointerCapture(event.pointerId);
      dragged = { from: point(event), box: [0, 0, 0, 0] };
    },
    onpointermove(event) {
      if (!dragged) return;
      const [[x1, y1], [x2, y2]] = [dragged.from, point(event)];
      dragged.box = [Math.min(x1, x2), Math.min(y1, y2), Math.max(x1, x2), Math.max(y1, y2)];
      redraw();
    },
    onpointercancel: () => (dragged = null),
    onpointerup() {
      const box = dragged?.box;
      dragged = null;
      if (box && Math.min(box[2] - box[0], box[3] - box[1]) > SMALLEST) edit(tool, draft[tool].length, { box, view }, draft, change);
    },
  };
}

export function zonesPanel(camera, view, draft, change) {
  const areas = ["zones", "masks"].flatMap((kind) => draft[kind].map((area, index) => ({ kind, index, area }))).filter(({ area }) => area.view === view);
  const title = ({ area }) => area.equipment ?? area.name ?? "Mask";
  const outline = (one) => h("span.area", { class: one.kind === "masks" && "mask", style: boxStyle(one.area.box) }, h("span", title(one)));
  const saved = { src: `/api/v1/${cameraPath(camera.name)}/views/${encodeURIComponent(view)}/picture`, alt: `Saved picture of ${view}`, draggable: "false", onload: fitFilm };
  const columns = {
    Kind: ({ kind }) => (kind === "masks" ? "Mask" : "Zone"),
    Name: title,
    Priority: ({ area }) => area.priority && words(area.priority),
    Sensitivity: ({ area }) => area.sensitivity && words(area.sensitivity),
    Actions: ({ kind, index, area }) =>
      may("admin") &&
      h("div.tools", button("Edit", () => edit(kind, index, area, draft, change)), button("Remove", () => change({ [kind]: draft[kind].toSpliced(index, 1) }))),
  };
  return panel(
    "Zones and masks",
    may("admin") &&
      h(
        "div.tools",
        "Drag on the picture to draw a",
        toggle("What to draw", [["zones", "Zone"], ["masks", "Mask"]], tool, (chosen) => (tool = chosen)),
        button("Or type its place", () => edit(tool, draft[tool].length, { box: [0.4, 0.4, 0.6, 0.6], view }, draft, change)),
      ),
    h(
      "div.stage",
      h(
        "div.film",
        may("admin") ? drawing(view, draft, change) : {},
        view === null ? livePicture(camera, 500) : h("img", saved),
        areas.map(outline),
        dragged && h("span.area", { key: "dragged", style: boxStyle(dragged.box) }),
      ),
    ),
    table("List of zones and masks", areas, columns, "There are none. The whole picture is watched all the same.", ({ kind, index }) => `${kind} ${index}`),
  );
}
