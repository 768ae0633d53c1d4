import { ALARM_COLUMNS } from "../alarms.js";
import { chart } from "../charts.js";
import { h } from "../dom.js";
import { duration, words } from "../format.js";
import { now } from "../live.js";
import { cameraLink, fetched, filter, heading, panel, parameters, table } from "../widgets.js";

// ISA-18.2's figure for what one operator can keep up with.
const ACCEPTABLE_AN_HOUR = 6;

export const figure = (value, label, note, abnormal = false) =>
  h("div.panel.figure", { class: abnormal && "medium" }, h("span", label), h("strong", value), h("span.muted", note));

function byHour({ since, by_hour }) {
  const [fromMs, width] = [Date.parse(since), by_hour.length];
  const top = 2 * Math.ceil(Math.max(...by_hour, 10) / 2);
  const legend = `Alarms that sounded in each hour, with a flood as one. The dashed line is ${ACCEPTABLE_AN_HOUR} an hour.`;
  return chart(
    { label: "Alarms in each hour", width, top, fromMs, toMs: fromMs + 3600_000 * width, legend },
    h("path.bars", { d: by_hour.map((count, x) => `M${x + 0.1} 1v${-count / top}h.8V1z`).join("") }),
    h("path.limit", { d: `M0 ${1 - ACCEPTABLE_AN_HOUR / top}H${width}` }),
  );
}

function report(figures) {
  const { alarms_an_hour, most_in_10_minutes, verdicts } = figures;
  const [camera, byPoint] = [(row) => cameraLink(row.camera), (row) => `${row.camera} ${row.kind}`];
  const standing = { Alarm: ALARM_COLUMNS.Alarm, Where: ALARM_COLUMNS.Where, For: (alarm) => duration((now() - Date.parse(alarm.raised_at)) / 1000) };
  const chattering = { Camera: camera, Kind: (row) => words(row.kind), "Most in 10 min": (row) => row.most_in_10_minutes };
  const worst = { Camera: camera, Leaks: (row) => row.leaks, "Of them false": (row) => row.false_alarms, Faults: (row) => row.faults };
  const judged = `${verdicts.confirmed_leak} confirmed, ${verdicts.planned_release} planned`;
  return [
    h(
      "div.figures",
      figure(alarms_an_hour.toFixed(1), "Alarms an hour", `Aim for ${ACCEPTABLE_AN_HOUR} or fewer`, alarms_an_hour > ACCEPTABLE_AN_HOUR),
      figure(most_in_10_minutes, "Most in 10 minutes", "Aim for 10 or fewer", most_in_10_minutes > 10),
      figure(duration(figures.median_answer_s), "Time to acknowledge", `The median. 9 in 10 within ${duration(figures.slow_answer_s)}`),
      figure(verdicts.false_alarm, "False alarms", judged),
    ),
    panel("Alarms an hour", byHour(figures)),
    h(
      "div.columns",
      panel("Standing longest", table("Standing alarms", figures.standing, standing, "No alarm stands.")),
      panel("Chattering", table("Chattering alarms", figures.chattering, chattering, "None came three times in 10 minutes.", byPoint)),
      panel("Worst cameras", table("Cameras with most alarms", figures.worst_cameras, worst, "There were no alarms.", byPoint)),
    ),
  ];
}

function byWeather(conditions) {
  const columns = {
    Condition: (row) => row.name,
    Hours: (row) => (row.name === "No reading" ? "–" : row.hours.toFixed(1)),
    "Leak alarms": (row) => row.leak_alarms,
    "Of them false": (row) => row.false_alarms,
    "Bump tests passed": (row) => `${row.bump_tests_passed} of ${row.bump_tests}`,
    "Faintest depth found": (row) => row.faintest_depth ?? "–",
  };
  return table("Conditions", conditions, columns, "There were no weather readings, tests or leak alarms.");
}

export function performancePage() {
  const periods = { choices: [[12, "12 hours"], [24, "24 hours"], [168, "7 days"], [720, "30 days"]], value: 24 };
  const hours = Number(parameters().hours ?? periods.value);
  return h("div.stack", heading("Alarm performance", filter("Period", "hours", periods)), fetched(`performance?hours=${hours}`, report), panel("By weather", fetched(`conditions?hours=${hours}`, byWeather)));
}
