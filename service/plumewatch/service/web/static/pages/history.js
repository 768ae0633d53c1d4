import { ALARM_COLUMNS, PRIORITIES } from "../alarms.js";
import { may, query, send } from "../api.js";
import { scoreTrend } from "../charts.js";
import { h } from "../dom.js";
import { duration, words } from "../format.js";
import { live, now } from "../live.js";
import { attempt, button, fetched, filter, heading, pager, panel, parameters, table } from "../widgets.js";
import { OUTCOMES } from "./alarm.js";

const STATES = ["unacknowledged", "acknowledged", "returned_unacknowledged", "normal", "shelved", "suppressed", "out_of_service"];
const LONGEST_TREND_S = 31 * 86400;

const any = (values, label = words) => ({ choices: [["", "Any"], ...values.map((value) => [value, label(value)])] });
const utc = (local) => (Date.parse(local) ? new Date(local).toISOString() : null);

const COLUMNS = {
  ...ALARM_COLUMNS,
  Lasted: ({ raised_at, cleared_at }) => cleared_at && duration((Date.parse(cleared_at) - Date.parse(raised_at)) / 1000),
  Score: ({ score }) => score?.toFixed(2),
  Verdict: ({ verdict }) => verdict && [words(verdict.outcome), verdict.cause && `: ${verdict.cause.replaceAll("_", " ")}`],
};

async function saveFalseAlarms({ camera, since }) {
  const href = URL.createObjectURL(await (await send(`false-alarms.zip${query({ camera, since })}`)).blob());
  Object.assign(document.createElement("a"), { href, download: "false-alarms.zip" }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

function trend({ camera: name, since, until }) {
  const camera = live.cameras.find((camera) => camera.name === name);
  if (!camera) return h("p.muted", "Choose a camera to see its score trend.");
  const spanS = since ? 600 * Math.ceil(((until ? Date.parse(until) : now()) - Date.parse(since)) / 600_000) : 86400;
  return panel(`Score trend of ${name}`, scoreTrend(camera, Math.min(Math.max(spanS, 600), LONGEST_TREND_S), until));
}

export function historyPage() {
  const wanted = { ...parameters(), since: utc(parameters().since), until: utc(parameters().until) };
  const names = new Set([...live.cameras.map((camera) => camera.name), wanted.camera].filter(Boolean));
  return h(
    "div.stack",
    heading("History", may("operator") && button("Export false alarms", attempt(() => saveFalseAlarms(wanted)))),
    h(
      "div.panel.filters",
      filter("Camera", "camera", any([...names], String)),
      filter("Kind", "kind", any(["leak", "fault", "test"])),
      filter("Priority", "priority", any(PRIORITIES)),
      filter("State", "state", any(STATES)),
      filter("Verdict", "outcome", any(OUTCOMES)),
      filter("From", "since", { type: "datetime-local" }),
      filter("To", "until", { type: "datetime-local" }),
    ),
    trend(wanted),
    panel("Alarms, newest first", fetched(`alarms${query({ ...wanted, limit: 50 })}`, (page) => [table("Alarms", page.items, COLUMNS, "No alarm fits these filters."), pager(page)])),
  );
}
