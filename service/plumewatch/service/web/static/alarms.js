// How an alarm is shown, and what can be done to it, on every page.
import { may, request, session } from "./api.js";
import { h } from "./dom.js";
import { clock, duration, moment, words } from "./format.js";
import { live, now } from "./live.js";
import { ask, attempt, button, field, link } from "./widgets.js";

export const PRIORITIES = ["low", "medium", "high", "critical"];
const HOLD_SECONDS = [60, 300, 900, 1800, 3600, 7200, 14400, 28800, 43200];

const DOUBLE_CLICK_MS = 600;
let pressedAt = -Infinity;

export const isWaiting = (alarm) => alarm.state.endsWith("unacknowledged");

export const alarmHref = (alarm) => `#/alarms/${alarm.id}`;

export const badge = (alarm) =>
  h("span.badge", { class: [alarm.priority, isWaiting(alarm) && "waiting", (alarm.hold || alarm.state === "normal") && "quiet"] }, words(alarm.priority));

export const what = (alarm) => ({ leak: "Leak", test: "TEST, not a leak" })[alarm.kind] ?? `Fault (${alarm.reason.replaceAll("_", " ")})`;

export const where = (alarm) => [alarm.camera ?? "the service", alarm.view, alarm.equipment].filter(Boolean).join(", ");

export function stateWords({ state, hold, cleared_at, needs_reset, acknowledged_by, escalated_at }) {
  if (hold) return `${words(state)} by ${hold.by}${hold.until ? ` until ${clock(hold.until)}` : ""}`;
  if (state === "normal") return "Normal";
  const cause = needs_reset ? "Cleared, latched" : cleared_at ? "Cleared" : "Active";
  return acknowledged_by ? `${cause}, acknowledged by ${acknowledged_by}` : `${cause}, unacknowledged${escalated_at ? ", escalated" : ""}`;
}

function urgency(alarm) {
  const [leak, active] = [alarm.kind === "leak", !alarm.cleared_at];
  return [isWaiting(alarm), !alarm.hold, leak && active, leak, PRIORITIES.indexOf(alarm.priority), active, alarm.id];
}

export function worstFirst(items, keyOf) {
  const ranked = items.map((item) => [keyOf(item), item]);
  return ranked.sort(([a], [b]) => b.map((value, at) => value - a[at]).find(Boolean) ?? 0).map(([, item]) => item);
}

/** The open alarms, most urgent first, in groups. A flood is one group, or two if some of it is held. */
export function openGroups() {
  const groups = new Map();
  for (const alarm of worstFirst([...live.alarms.values()], urgency)) {
    const key = `${alarm.flood ?? alarm.id} ${alarm.hold?.mode}`;
    groups.has(key) ? groups.get(key).push(alarm) : groups.set(key, [alarm]);
  }
  return [...groups.values()];
}

export function groupTitle(group) {
  const cameras = new Set(group.map((alarm) => alarm.camera)).size;
  const cleared = group.filter((alarm) => alarm.cleared_at).length;
  const some = cleared && cleared < group.length ? `, ${cleared} cleared` : "";
  return `${what(group[0])}: ${cameras > 1 ? `${cameras} cameras${some}` : where(group[0])}`;
}

export const groupHref = (group) => (group.length > 1 ? `#/alarms?flood=${group[0].flood ?? group[0].id}` : alarmHref(group[0]));

const ids = (alarms) => alarms.map((alarm) => alarm.id);

export function holdFields() {
  const longest = session.user.longest_shelf_s;
  const choices = [...HOLD_SECONDS.filter((seconds) => seconds < longest), longest];
  const label = (seconds) => (seconds === 60 ? "1 min" : seconds === 3600 ? "1 h" : duration(seconds));
  return [
    field("Reason", "reason", { required: true, maxlength: 2000 }),
    field("For", "seconds", { choices: choices.map((seconds) => [seconds, label(seconds)]), value: Math.min(3600, longest) }),
  ];
}

function shelve(group) {
  const fields = [h("p", "It and its repeats stay silent until the time is up. If the cause is still there, it then sounds again."), holdFields()];
  ask(`Shelve ${groupTitle(group)}`, "Shelve", fields, (values) => request("alarms/shelve", "POST", { ...values, ids: ids(group) }));
}

export function acknowledgeButton(group) {
  const waiting = group.filter(isWaiting);
  const acknowledge = () => {
    // The next alarm takes this one's place at once, and the rest of a double click must not silence it unread.
    const tooSoon = performance.now() - pressedAt < DOUBLE_CLICK_MS;
    pressedAt = performance.now();
    if (!tooSoon) attempt(() => request("alarms/acknowledge", "POST", { ids: ids(waiting) }))();
  };
  return may("operator") && waiting.length > 0 && button("Acknowledge", acknowledge, { class: "primary" });
}

const resetButton = ({ id, needs_reset }) => may("operator") && needs_reset && button("Reset", attempt(() => request(`alarms/${id}/reset`, "POST")));

export function actionButtons(group) {
  const [{ state, hold }] = group;
  return (
    may("operator") && [
      acknowledgeButton(group),
      resetButton(group[0]),
      !hold && state !== "normal" && button("Shelve", () => shelve(group)),
      state === "shelved" && button("Unshelve", attempt(() => request("alarms/unshelve", "POST", { ids: ids(group) }))),
    ]
  );
}

export function alarmCard(group) {
  const [alarm] = group;
  const age = h("time", { title: moment(alarm.raised_at) }, `${duration((now() - Date.parse(alarm.raised_at)) / 1000)} ago`);
  return h(
    "li.alarm",
    { key: alarm.flood ?? alarm.id, class: [alarm.kind, alarm.hold ? "held" : alarm.priority] },
    h("div.title", badge(alarm), link(groupTitle(group), groupHref(group))),
    h("div.state", stateWords(alarm)),
    h("div.foot", age, h("div.tools", acknowledgeButton(group) || resetButton(alarm))),
  );
}

export const ALARM_COLUMNS = {
  Priority: badge,
  Alarm: (alarm) => link(`${what(alarm)} #${alarm.id}`, alarmHref(alarm)),
  Where: where,
  Raised: (alarm) => moment(alarm.raised_at),
  State: stateWords,
};
