// Commissioning one camera. Changes gather in a draft, and are replayed over past alarms before they are saved.
import { PRIORITIES } from "../alarms.js";
import { cameraPath, may, request } from "../api.js";
import { cameraHref, detail, reading } from "../cameras.js";
import { h, redraw } from "../dom.js";
import { duration, moment, words } from "../format.js";
import { live } from "../live.js";
import { ask, button, empty, facts, fetched, field, filter, heading, link, panel, parameters, slowButton, table } from "../widgets.js";
import { bumpPanel, coveragePanel, driftPanel } from "./proofs.js";
import { BANDS, connectionButtons } from "./setup-list.js";
import { SENSITIVITIES, zonesPanel } from "./zones.js";

const drafts = new Map();
addEventListener("beforeunload", (event) => drafts.size && event.preventDefault());

const named = (values) => values.map((value) => [value, words(value)]);

async function save(name) {
  const [path, changes] = [`${cameraPath(name)}/settings`, drafts.get(name)];
  const { alarms, left_out } = await request(`${path}/replay`, "POST", changes);
  const [lost, unknown] = ["lost", "not_reproduced"].map((result) => alarms.filter((alarm) => alarm.result === result));
  const columns = { Alarm: ({ alarm }) => `#${alarm}`, Raised: ({ raised_at }) => moment(raised_at), Verdict: ({ outcome }) => (outcome ? words(outcome) : "None") };
  const report = [
    lost.length
      ? [h("p.problem", `These settings would have lost ${lost.length} of ${alarms.length} past leak alarms.`), table("Lost alarms", lost, columns, null, ({ alarm }) => alarm)]
      : h("p", alarms.length ? `They lose none of ${alarms.length - unknown.length} past leak alarms.` : "There is no past leak alarm to try them on."),
    unknown.length > 0 && h("p", `${unknown.length} could not be judged, since their clips do not alarm under the present settings either.`),
    left_out > 0 && h("p", `${left_out} older ones were not replayed.`),
  ];
  ask(`Save the settings of ${name}`, "Save", report, async () => {
    await request(path, "PATCH", changes);
    drafts.delete(name);
  });
}

function settingsPanel(camera, draft, change) {
  const fields = [
    field("Sensitivity", "sensitivity", { choices: named(SENSITIVITIES), value: draft.sensitivity }),
    field("Priority", "priority", { choices: named(PRIORITIES), value: draft.priority }),
    field("Band", "band", { choices: BANDS, value: draft.band }),
    field("Test plume's optical depth", "bump_depth", { type: "number", min: 0.001, max: 5, step: "any", required: true, value: draft.bump_depth }),
    field("Kelvin a count, if the stream is radiometric", "kelvin_per_count", { type: "number", min: 0.0001, max: 1, step: "any", value: draft.kelvin_per_count }),
    field("Drift warnings", "drift", { choices: [[true, "On"], [false, "Off"]], value: draft.drift }),
  ];
  const edit = () =>
    ask("Settings", "Done", fields, ({ band, bump_depth, kelvin_per_count, drift, ...values }) => {
      const typed = { ...values, band: band || null, bump_depth: Number(bump_depth), kelvin_per_count: Number(kelvin_per_count) || null, drift: drift === "true" };
      change(Object.fromEntries(Object.entries(typed).filter(([key, value]) => value !== draft[key])));
    });
  const { word, tone } = reading(camera);
  return panel(
    "Settings",
    h("p.reading", { class: tone }, h("strong", word), " · ", detail(camera)),
    facts([
      ["Sensitivity", words(draft.sensitivity)],
      ["Priority", words(draft.priority)],
      ["Band", draft.band?.toUpperCase()],
      ["Test plume", `Optical depth ${draft.bump_depth}`],
      ["Radiometric", draft.kelvin_per_count && `${draft.kelvin_per_count} K a count`],
      ["Drift warnings", draft.drift ? "On" : "Off"],
    ]),
    h("div.tools", may("admin") && button("Change settings", edit), connectionButtons(camera.name)),
  );
}

function tourPanel({ name }, draft, change) {
  const saveView = () => {
    const fields = [h("p", "Stop the camera at the view. A name that it has already adds a picture to that view."), field("Name of the view", "view", { required: true, maxlength: 64, pattern: "[^\\/]+", title: "No slash" })];
    ask("Save this view", "Save", fields, ({ view }) => request(`${cameraPath(name)}/views/${encodeURIComponent(view.trim())}`, "PUT"));
  };
  const retime = (view) =>
    ask(`View ${view.name}`, "Done", field("Seconds unseen before it is a fault", "seconds", { type: "number", min: 5, max: 86400, required: true, value: view.revisit_s }), ({ seconds }) =>
      change({ views: draft.views.map((other) => (other === view ? { ...view, revisit_s: Number(seconds) } : other)) }),
    );
  const remove = (view) => {
    const others = (areas) => areas.filter((area) => area.view !== view.name);
    change({ views: draft.views.filter((other) => other !== view), zones: others(draft.zones), masks: others(draft.masks) });
  };
  function shown(states) {
    const state = (view) => states.find((one) => one.name === view.name) ?? {};
    const columns = {
      View: (view) => view.name,
      "Data age": (view) => h(state(view).overdue ? "span.badge.medium" : "span", duration(state(view).data_age_s), state(view).overdue && " overdue"),
      Limit: (view) => duration(view.revisit_s),
      Actions: (view) => may("admin") && h("div.tools", button("Edit", () => retime(view)), button("Remove", () => remove(view))),
    };
    return table("Views", draft.views, columns, "None. A fixed camera needs none.");
  }
  // Saving a view changes the settings under a draft.
  return panel("Tour", fetched(`${cameraPath(name)}/views`, shown, 2000), may("admin") && !drafts.has(name) && h("div.tools", button("Save this view", saveView)));
}

export function setupPage(name) {
  const camera = live.cameras.find((camera) => camera.name === name);
  if (!camera) return [heading(name), empty("There is no such camera.")];
  const change = (changes) => {
    if (Object.keys(changes).length) drafts.set(name, { ...drafts.get(name), ...changes });
    redraw();
  };
  return fetched(`${cameraPath(name)}/settings`, (settings) => {
    const draft = { ...settings, ...drafts.get(name) };
    const views = draft.views.map((view) => view.name);
    const view = views.includes(parameters().view) ? parameters().view : (views[0] ?? null);
    const unsaved = drafts.has(name) && [
      h("strong", "Not saved yet"),
      button("Discard", () => (drafts.delete(name), redraw())),
      slowButton("Check and save", name, () => save(name), { class: "primary" }),
    ];
    return [
      heading(`Set up ${name}`, unsaved, views.length > 0 && filter("View", "view", { choices: views.map((view) => [view, view]), value: view }), link("Live view", cameraHref(name))),
      h(
        "div.split.wide",
        h("div.stack", zonesPanel(camera, view, draft, change), coveragePanel(camera, view)),
        h("div.stack", settingsPanel(camera, draft, change), bumpPanel(camera, view), driftPanel(camera, view), tourPanel(camera, draft, change)),
      ),
    ];
  });
}
