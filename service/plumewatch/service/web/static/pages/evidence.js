// An alarm's clips, snapshots and settings.
import { loaded } from "../api.js";
import { boxStyle, fitFilm, VIEWS } from "../cameras.js";
import { h } from "../dom.js";
import { empty, facts, panel, toggle } from "../widgets.js";

const LEAD_IN_S = 4;
let view = "enhanced";
const finished = new Set();

function player(alarm, { complete, seconds, alarm_at_s }) {
  const file = (name) => `/api/v1/alarms/${alarm.id}/evidence/${name}`;
  const outline = alarm.region && view === "plain" && h("span.outline", { style: boxStyle(alarm.region) });
  // The whole clip has another address than its first part, so that the player takes it up.
  const src = file(`${view}.mp4${complete ? "" : "?part"}`);
  const onloadedmetadata = ({ target }) => {
    fitFilm({ target });
    target.muted = true;
    target.currentTime = Math.max(0, alarm_at_s - LEAD_IN_S);
    target.play().catch(() => {});
  };
  const saved = (label, name) => h("a", { href: file(name), download: true }, label);
  return [
    h("div.stage", h("div.film", h("video", { key: src, src, controls: true, loop: true, playsinline: true, onloadedmetadata, "aria-label": "Clip of the alarm" }), outline)),
    h(
      "div.heading",
      toggle("Picture", VIEWS, view, (chosen) => (view = chosen)),
      h("span.muted", `The alarm is ${alarm_at_s.toFixed(0)} s into these ${seconds.toFixed(0)} s.`),
      h("div.tools", saved("Save the clip", `${view}.mp4`), saved("Save the snapshot", `${view}.jpg`)),
    ),
  ];
}

export function evidencePanels(alarm) {
  const { data, error } = loaded(`alarms/${alarm.id}/evidence`, finished.has(alarm.id) ? 60_000 : 500);
  const { evidence, writing } = data ?? { writing: true };
  if (!writing) finished.add(alarm.id);
  const none = evidence ? "The camera sent no video at that time." : "There is none. It was deleted by age or size, or never written.";
  const shown = (value) => (typeof value === "object" ? JSON.stringify(value) : String(value));
  const settings = Object.entries(evidence?.settings ?? {}).filter(([, value]) => value !== null);
  return panel(
    "Evidence",
    evidence?.files.length ? player(alarm, evidence) : empty(error ?? (writing ? "It is being written…" : none)),
    evidence?.files.length > 0 && !evidence.complete && h("p.muted", writing ? "The 10 s after the alarm will follow." : "The service stopped before the clip was whole."),
    evidence && h("details", h("summary", "Model and settings at the alarm"), facts(settings.map(([name, value]) => [name, shown(value)]))),
  );
}
