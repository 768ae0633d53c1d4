import { actionButtons, ALARM_COLUMNS, badge, groupHref, groupTitle, openGroups, stateWords } from "../alarms.js";
import { h } from "../dom.js";
import { moment, words } from "../format.js";
import { isCurrent, live } from "../live.js";
import { cameraLink, heading, link, panel, parameters, table } from "../widgets.js";

const MOST_ROWS = 300;
const keyOf = ([alarm]) => alarm.flood ?? alarm.id;

const GROUP_COLUMNS = {
  Priority: ([alarm]) => badge(alarm),
  Alarm: (group) => link(groupTitle(group), groupHref(group)),
  Raised: ([alarm]) => moment(alarm.raised_at),
  State: ([alarm]) => [stateWords(alarm), alarm.hold && `: ${alarm.hold.reason}`],
  Verdict: ([{ verdict }]) => verdict && words(verdict.outcome),
  Actions: (group) => h("div.tools", actionButtons(group)),
};

function flood(first) {
  const members = [...live.alarms.values()].filter((alarm) => (alarm.flood ?? alarm.id) === first);
  const columns = { ...ALARM_COLUMNS, Actions: (alarm) => h("div.tools", actionButtons([alarm])) };
  return [
    heading("Flood of faults", link("All alarms", "#/alarms")),
    panel("Faults that began together, with a like cause", table("Faults", members, columns, "All are back to normal.")),
  ];
}

export function alarmList() {
  if (parameters().flood) return flood(Number(parameters().flood));
  const groups = openGroups();
  const list = (title, some, none) =>
    panel(
      title,
      table(title, some.slice(0, MOST_ROWS), GROUP_COLUMNS, isCurrent() ? none : "Not known.", keyOf),
      some.length > MOST_ROWS && h("p", `${some.length - MOST_ROWS} less urgent ones are not shown.`),
    );
  const heldCameras = live.cameras.filter((camera) => camera.hold);
  const cameraColumns = {
    Camera: (camera) => cameraLink(camera.name),
    State: (camera) => words(camera.hold),
    By: (camera) => camera.hold_by,
    Reason: (camera) => camera.hold_reason,
    Until: (camera) => (camera.hold_until ? moment(camera.hold_until) : "It is returned to service"),
  };
  return h(
    "div.stack",
    heading("Alarms"),
    list("Open", groups.filter(([alarm]) => !alarm.hold), "No alarm stands or waits for an operator."),
    list("Shelved, suppressed and out of service", groups.filter(([alarm]) => alarm.hold), "No alarm is held."),
    heldCameras.length > 0 && panel("Cameras on hold", table("Held cameras", heldCameras, cameraColumns)),
  );
}
