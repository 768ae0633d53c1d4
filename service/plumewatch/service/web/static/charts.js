// Charts stretch to their panel, so their labels are text beside the drawing.
import { cameraPath, query } from "./api.js";
import { h } from "./dom.js";
import { minute, zone } from "./format.js";
import { fetched } from "./widgets.js";

const TICKS = [0, 0.25, 0.5, 0.75, 1];

/** `shapes` are drawn in a space of `width` by 1, with 0 at the top. */
export function chart({ label, width, top, fromMs, toMs, legend }, ...shapes) {
  const drawing = { viewBox: `0 0 ${width} 1`, preserveAspectRatio: "none", role: "img", "aria-label": label };
  return h(
    "figure.chart",
    h("div.levels", [top, top / 2, 0].map((level) => h("span", level))),
    h("svg", drawing, h("path.grid", { d: `M0 .5H${width}` }), shapes),
    h("div.times", TICKS.map((share) => h("span", minute(fromMs + share * (toMs - fromMs))))),
    h("figcaption", `${legend} Times are in ${zone}.`),
  );
}

export function scoreTrend({ name, threshold }, seconds, until = null) {
  const view = ({ since, step_s, scores }) => {
    const [fromMs, width] = [Date.parse(since), scores.length];
    const line = scores.map((score, x) => (score === null ? "" : `${scores[x - 1] == null ? `M${x} ` : "V"}${1 - score}h1`));
    const gaps = scores.map((score, x) => (score === null ? `M${x} 0h1v1h-1z` : ""));
    const legend = `The best score in each ${step_s} s. The dashed line is the threshold, and shaded time was not judged.`;
    return chart(
      { label: `Score trend of ${name}`, width, top: 1, fromMs, toMs: fromMs + 1000 * step_s * width, legend },
      h("path.gap", { d: gaps.join("") }),
      h("path.limit", { d: `M0 ${1 - threshold}H${width}` }),
      h("path.line", { d: line.join("") }),
    );
  };
  return fetched(`${cameraPath(name)}/trend${query({ seconds, until })}`, view, 10_000);
}
