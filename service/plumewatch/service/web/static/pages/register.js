import { may, query } from "../api.js";
import { h } from "../dom.js";
import { calendarDay, day, words } from "../format.js";
import { button, fetched, filter, heading, link, pager, panel, parameters, table } from "../widgets.js";
import { recordRepair } from "./alarm.js";

const COLUMNS = {
  Leak: ({ id }) => link(`Leak #${id}`, `#/alarms/${id}`),
  Equipment: ({ equipment }) => equipment ?? "Not given",
  Camera: ({ camera }) => camera,
  Found: ({ raised_at }) => day(raised_at),
  "First attempt": (leak) => (leak.first_attempt_on ? calendarDay(leak.first_attempt_on) : `Due ${day(leak.first_attempt_due)}`),
  Repair: (leak) => (leak.repaired_on ? calendarDay(leak.repaired_on) : `Due ${day(leak.repair_due)}`),
  Status: ({ status }) => h(status === "overdue" ? "span.badge.medium" : "span", words(status)),
  Actions: ({ id }) =>
    h("div.tools", may("operator") && button("Record a repair", () => recordRepair(id)), h("a", { href: `/api/v1/alarms/${id}/report`, target: "_blank" }, "Report")),
};

export function register() {
  const list = (page) => [table("Leaks", page.items, COLUMNS, "None. A leak alarm comes here when its verdict is a confirmed leak."), pager(page)];
  return [
    heading(
      "Leak register",
      filter("Show", "show", { choices: [["", "All"], ["unrepaired", "Not yet repaired"]] }),
      h("a.button", { href: "/api/v1/register.csv", download: true }, "Export as CSV"),
    ),
    panel("Confirmed leaks, newest first", fetched(`register${query(parameters())}`, list)),
  ];
}
