import { query } from "../api.js";
import { h } from "../dom.js";
import { moment, words } from "../format.js";
import { fetched, filter, heading, link, pager, panel, parameters, table } from "../widgets.js";

const MOST_OPEN_VALUES = 6;

function shown(value) {
  if (value?.constructor === Object && "to" in value) return value.from === null ? shown(value.to) : `${shown(value.from)} → ${shown(value.to)}`;
  if (/^\d{4}-\d\d-\d\dT[\d:.]+Z$/.test(value) && Date.parse(value)) return moment(value);
  return typeof value === "string" ? value : JSON.stringify(value);
}

const COLUMNS = {
  When: ({ at }) => moment(at),
  Who: ({ who }) => who,
  Action: ({ action, detail }) => words(action === "held" ? detail.mode : action),
  On: ({ subject, alarm }) => [subject, " ", alarm && link(`#${alarm}`, `#/alarms/${alarm}`)],
  Detail: ({ action, detail }) => {
    const entries = Object.entries(detail).filter(([name]) => action !== "held" || name !== "mode");
    const text = h("span.text", entries.map(([name, value]) => `${name}: ${shown(value)}`).join("; "));
    return entries.length > MOST_OPEN_VALUES ? h("details", h("summary", `${entries.length} values`), text) : text;
  },
};

export function audit() {
  const list = (page) => [table("Audit trail entries", page.items, COLUMNS, "No entry fits these filters.", (entry) => entry.at), pager(page)];
  return [
    heading("Audit trail", filter("Who", "who", { type: "search" }), filter("Alarm", "alarm", { type: "number", min: 1 })),
    panel("Actions and changes of settings, newest first", fetched(`audit${query(parameters())}`, list, 5000)),
  ];
}
