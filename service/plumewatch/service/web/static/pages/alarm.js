import { actionButtons, badge, stateWords, what, where } from "../alarms.js";
import { may, request } from "../api.js";
import { h } from "../dom.js";
import { calendarDay, inputTime, moment, weatherWords, words } from "../format.js";
import { live, now } from "../live.js";
import { ask, button, cameraLink, empty, facts, fetched, field, heading, link, panel } from "../widgets.js";
import { evidencePanels } from "./evidence.js";

export const OUTCOMES = ["confirmed_leak", "planned_release", "false_alarm"];
const CAUSES = ["steam", "dust_or_exhaust", "person_or_vehicle", "animal", "vegetation", "weather", "reflection", "camera", "other"];

const entry = (record, text) => h("li", h("span.muted", `${record.by}, ${moment(record.at)}`), h("p.text", text));

function judge(alarm, outcome) {
  const fields = [
    outcome === "false_alarm"
      ? field("Cause", "cause", { required: true, choices: [["", "Choose…"], ...CAUSES.map((cause) => [cause, words(cause)])] })
      : field("Equipment tag", "equipment", { value: alarm.equipment, maxlength: 64 }),
    field("Note", "note", { lines: 3, value: alarm.verdict?.outcome === outcome ? alarm.verdict.note : null }),
  ];
  ask(`${words(outcome)}: ${where(alarm)}`, "Record the verdict", fields, (values) => request(`alarms/${alarm.id}/verdict`, "POST", { ...values, outcome }));
}

function verdictPanel(alarm) {
  const { verdict } = alarm;
  const choice = (outcome) => button(words(outcome), () => judge(alarm, outcome), { "aria-pressed": String(verdict?.outcome === outcome) });
  return panel(
    "Verdict",
    verdict
      ? h("ul.entries", entry(verdict, [h("strong", words(verdict.outcome), verdict.cause && `: ${words(verdict.cause)}`), "\n", verdict.note]))
      : empty("None yet."),
    h("div.tools", may("operator") && OUTCOMES.map(choice)),
  );
}

export function recordRepair(id) {
  const fields = [
    field("Result", "result", { choices: [["repaired", "Repaired"], ["attempted", "Attempted, still leaking"]] }),
    field("Date", "on", { type: "date", required: true, value: inputTime(now()).slice(0, 10) }),
    field("Note", "note", { lines: 3 }),
  ];
  ask(`Repair of leak #${id}`, "Record the repair", fields, (values) => request(`alarms/${id}/repairs`, "POST", values));
}

function repairPanel({ id, verdict, repairs }) {
  return panel(
    "Repair",
    facts([["First attempt due", moment(verdict.first_attempt_due)], ["Repair due", moment(verdict.repair_due)]]),
    h("ul.entries", repairs.map((repair) => entry(repair, [h("strong", `${words(repair.result)} on ${calendarDay(repair.on)}`), "\n", repair.note]))),
    h("div.tools", may("operator") && button("Record a repair", () => recordRepair(id))),
  );
}

function notesPanel({ id, notes }) {
  const add = () => ask("Note", "Add the note", field("Text", "text", { lines: 4, required: true }), (values) => request(`alarms/${id}/notes`, "POST", values));
  return panel(
    "Notes",
    notes.length ? h("ul.entries", notes.map((note) => entry(note, note.text))) : empty("None."),
    h("div.tools", may("operator") && button("Add a note", add)),
  );
}

function factsPanel(alarm) {
  const at = (time) => time && moment(time);
  return panel(
    "State",
    h("p.state", badge(alarm), " ", h("strong", stateWords(alarm))),
    facts([
      ["Reason", alarm.hold?.reason],
      ["Camera", cameraLink(alarm.camera)],
      ["Equipment", alarm.equipment],
      ["Source", alarm.source && `About x ${Math.round(alarm.source[0])}, y ${Math.round(alarm.source[1])}, in pixels`],
      ["Weather", weatherWords(alarm.weather)],
      ["Cause", alarm.detail],
      ["Score", alarm.score?.toFixed(2)],
      ["Raised", at(alarm.raised_at)],
      ["Escalated", at(alarm.escalated_at)],
      ["First answered", alarm.answered_at && `${at(alarm.answered_at)}, by ${alarm.answered_by}`],
      ["Cleared", at(alarm.cleared_at)],
    ]),
    h("div.tools", actionButtons([alarm])),
  );
}

export function alarmPage(id) {
  const view = (alarm) => [
    heading(
      `${what(alarm)} #${alarm.id}: ${where(alarm)}`,
      may("operator") && link("Audit trail", `#/audit?alarm=${alarm.id}`),
      h("a", { href: `/api/v1/alarms/${alarm.id}/report`, target: "_blank" }, "Printable report"),
    ),
    h(
      "div.split",
      h("div", alarm.camera === null || alarm.kind === "test" ? panel("Evidence", empty("This kind of alarm has no pictures.")) : evidencePanels(alarm)),
      h("div.stack", factsPanel(alarm), alarm.kind === "leak" && verdictPanel(alarm), alarm.verdict?.repair_due && repairPanel(alarm), notesPanel(alarm)),
    ),
  ];
  if (!/^\d{1,15}$/.test(id)) return [heading("No such alarm"), empty("An alarm's address ends in its number.")];
  const open = live.alarms.get(Number(id));
  return open ? view(open) : fetched(`alarms/${id}`, view);
}
