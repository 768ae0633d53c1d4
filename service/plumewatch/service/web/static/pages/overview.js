import { alarmCard, openGroups, worstFirst } from "../alarms.js";
import { cameraHref, detail, livePicture, reading } from "../cameras.js";
import { h, redraw } from "../dom.js";
import { isCurrent, live } from "../live.js";
import { empty, heading, link } from "../widgets.js";

const ALL_PICTURED_UP_TO = 12;
const PICTURED_OF_MANY = 6;
const MOST_CARDS = 30;
let search = "";

function tile(camera, pictured) {
  const { word, tone } = reading(camera);
  const href = cameraHref(camera.name);
  return h(
    "li",
    { key: camera.name },
    h(
      "a.camera",
      { href, class: tone, title: `${camera.name}: ${detail(camera)}` },
      h("span.bar", h("span.name", camera.name), h("strong.state", word)),
      pictured && [livePicture(camera, 1000), h("span.detail", detail(camera))],
    ),
  );
}

function alarmList() {
  const groups = openGroups();
  return h(
    "section.panel.summary",
    { "aria-label": "Open alarms" },
    h("h2", "Alarms"),
    groups.length > 0 && h("ol", groups.slice(0, MOST_CARDS).map(alarmCard)),
    groups.length > MOST_CARDS && link(`${groups.length - MOST_CARDS} more`, "#/alarms"),
    !groups.length && empty(isCurrent() ? "No alarm stands or waits for an operator." : "Not known."),
  );
}

export function overview() {
  const many = live.cameras.length > ALL_PICTURED_UP_TO;
  const named = live.cameras.filter((camera) => !many || camera.name.toLowerCase().includes(search.trim().toLowerCase()));
  const cameras = worstFirst(named, (camera) => [reading(camera).rank, camera.unacknowledged > 0]);
  const pictured = cameras.length > ALL_PICTURED_UP_TO ? PICTURED_OF_MANY : cameras.length;
  const columns = cameras.length > ALL_PICTURED_UP_TO ? pictured : [1, 1, 2, 2, 2, 3, 3][pictured] ?? 4;
  const oninput = ({ target }) => ((search = target.value), redraw());
  const finder = many && h("input", { type: "search", "aria-label": "Find a camera", placeholder: "Find a camera", value: search, oninput });
  return h(
    "div.split",
    h(
      "div",
      heading("Overview", finder, h("span.muted", isCurrent() && `${live.status.cameras_good} of ${live.status.cameras} cameras good`)),
      !cameras.length && (many ? empty("No camera has such a name.") : h("p", "Nothing is watched yet. ", link("Add a camera", "#/setup"), ".")),
      h("ul.pictured", { style: `--columns: ${columns}` }, cameras.slice(0, pictured).map((camera) => tile(camera, true))),
      h("ul.compact", cameras.slice(pictured).map((camera) => tile(camera, false))),
    ),
    alarmList(),
  );
}
