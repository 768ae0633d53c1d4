// A camera's bump tests, coverage map and drift.
import { cameraPath, may, query, request } from "../api.js";
import { fitFilm } from "../cameras.js";
import { chart } from "../charts.js";
import { h } from "../dom.js";
import { moment, percent, words } from "../format.js";
import { ask, attempt, button, empty, fetched, panel, slowButton, table } from "../widgets.js";

const FIGURES = { noise: "Noise", contrast: "Contrast", sharpness: "Sharpness", shift: "View shift", background_score: "Background score" };
const DASHES = ["", "8 4", "2 3", "12 3 2 3"];

const film = (name, of, { view, at }, alt, ...over) =>
  h("div.stage", h("div.film", h("img", { src: `/api/v1/${cameraPath(name)}/proof-picture${query({ of, view, at })}`, alt, onload: fitFilm }), over));

const result = ({ passed, failure }) => h(passed ? "strong" : "span.badge.medium", passed ? "Passed" : failure === "no_free_place" ? "Not run" : "Failed");

export function bumpPanel({ name }, view) {
  const columns = {
    When: ({ at }) => moment(at),
    Zone: ({ equipment }) => equipment,
    Result: result,
    Detail: ({ failure, time_to_alarm_s }) => (failure ? words(failure) : `Alarm after ${time_to_alarm_s} s`),
  };
  function shown(all) {
    const [last, ...earlier] = all.filter((test) => test.view === view);
    if (!last) return empty("None has been run.");
    return [
      h("p.state", { role: "status" }, result(last), last.passed ? `A plume of depth ${last.optical_depth} alarmed after ${last.time_to_alarm_s} s.` : last.detail),
      last.basis && [film(name, "bump-test", last, "The copy with its simulated plume"), h("p.muted", last.basis)],
      table("Bump tests", [last, ...earlier.slice(0, 4)], columns, null, (test) => test.at),
    ];
  }
  return panel(
    "Bump test",
    may("operator") &&
      h(
        "div.tools",
        slowButton("Run a bump test", name, () => request(`${cameraPath(name)}/bump-test`, "POST")),
        button("Raise a test alarm", attempt(() => request(`${cameraPath(name)}/test-alarm`, "POST"))),
      ),
    fetched(`${cameraPath(name)}/bump-tests`, shown, 10_000),
  );
}

function coverageTrend(maps) {
  const [fromMs, toMs] = [Date.parse(maps.at(-1).at), Date.parse(maps[0].at)];
  const series = Object.keys(maps[0].zones).slice(0, DASHES.length);
  const line = (share, at) => {
    const points = maps.filter((map) => share(map) != null).map((map) => `${(Date.parse(map.at) - fromMs) / (toMs - fromMs)} ${1 - share(map)}`);
    return h("path.line", { d: `M${points.join("L")}`, "stroke-dasharray": DASHES[at] });
  };
  const names = ["solid", "dashed", "dotted", "dashed and dotted"];
  const legend = series.length ? `The share covered: ${series.map((zone, at) => `${zone} ${names[at]}`).join(", ")}.` : "The share of the picture that is covered.";
  return chart({ label: "Coverage over time", width: 1, top: 1, fromMs, toMs, legend }, series.length ? series.map((zone, at) => line((map) => map.zones[zone], at)) : line((map) => map.covered, 0));
}

export function coveragePanel({ name }, view) {
  function shown(all) {
    const maps = all.filter((map) => map.view === view);
    if (!maps.length) return empty("None has been made.");
    const [{ faintest, covered_at, covered, zones, basis, at }] = maps;
    const cell = (depth) => {
      const shade = depth ? 0.6 * Math.min(1, depth / covered_at) : 0;
      return h("span", { class: !(depth && depth <= covered_at) && "uncovered", style: `--shade: ${shade}` }, h("b", depth ? +depth.toPrecision(2) : "none"));
    };
    const rows = [["Whole picture", covered], ...Object.entries(zones)];
    const columns = { Area: ([area]) => area, Covered: ([, share]) => percent(share), "At its worst": ([area]) => percent(Math.min(...maps.map((map) => (area in zones ? (map.zones[area] ?? 1) : map.covered)))) };
    return [
      film(name, "coverage", maps[0], "The view that was mapped", h("div.cells", faintest.flat().map(cell))),
      h("p.muted", `${moment(at)}. Each number is the faintest optical depth found there. Darker is worse, and yellow is over ${covered_at}. ${basis}`),
      table("Covered shares", rows, columns, null, ([area]) => area),
      maps.length > 1 && coverageTrend(maps),
    ];
  }
  return panel(
    "Coverage",
    may("operator") && h("div.tools", slowButton("Map the coverage", name, () => request(`${cameraPath(name)}/coverage`, "POST"))),
    fetched(`${cameraPath(name)}/coverage`, shown),
  );
}

export function driftPanel({ name }, view) {
  const accept = () =>
    ask("Accept the picture", "Accept", h("p", "It forgets how the camera used to look. First check the lens, the focus and the zones."), () => request(`${cameraPath(name)}/drift/accept`, "POST"));
  function shown(views) {
    const { now, usual, warning } = views.find((one) => one.view === view) ?? {};
    const number = (key, figures) => (key === "shift" ? percent(figures[key]) : figures[key].toFixed(2));
    const columns = { Figure: (key) => FIGURES[key], Now: (key) => number(key, now), Usual: (key) => (usual ? usual.map((end) => number(key, end)).join(" to ") : "Learning") };
    return [warning && h("p", h("span.badge.medium", words(warning))), now ? table("Drift figures", Object.keys(FIGURES), columns, null, String) : empty("It has not been judged yet.")];
  }
  return panel("Drift", fetched(`${cameraPath(name)}/drift`, shown, 2000), may("admin") && h("div.tools", button("Accept the picture as normal", accept)));
}
