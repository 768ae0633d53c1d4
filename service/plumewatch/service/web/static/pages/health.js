import { worstFirst } from "../alarms.js";
import { detail, reading } from "../cameras.js";
import { h } from "../dom.js";
import { duration, moment, words } from "../format.js";
import { isCurrent, live, now } from "../live.js";
import { cameraLink, facts, fetched, heading, link, panel, table } from "../widgets.js";
import { figure } from "./performance.js";

const EVERY_MS = 2000;
const RATE_OVER = 6;
let readings = [];

function rate(name, counter) {
  const [first, last] = [readings[0], readings.at(-1)];
  const change = last.health.counters[name]?.[counter] - first.health.counters[name]?.[counter];
  return isCurrent() && last !== first && change >= 0 ? ((1000 * change) / (last.at - first.at)).toFixed(1) : "–";
}

const model = (software) => `${software.model}, weights ${software.weights_sha256?.slice(0, 12)}`;

const WORKERS = {
  Worker: ({ name }) => name,
  State: ({ ready }) => (!isCurrent() ? "Not known" : ready ? "Running" : h("span.badge.medium", "Failing")),
  Cameras: ({ cameras }) => String(cameras),
  "Back end": ({ software }) => software.backend,
  Model: ({ software }) => model(software),
  Release: ({ software }) => software.plumewatch,
};

function report(health) {
  if (health !== readings.at(-1)?.health) {
    const recent = readings.filter(({ at }) => performance.now() - at < RATE_OVER * EVERY_MS);
    readings = [...recent, { health, at: performance.now() }];
  }
  const { software, evidence_gb, evidence_limit_gb } = health;
  const { cameras, cameras_good } = live.status;
  const isCluster = !software.model;
  const works = isCurrent() && health.ready;
  const columns = {
    Camera: ({ name }) => cameraLink(name),
    Quality: ({ quality }) => (isCurrent() ? h(quality === "good" ? "span" : "span.badge.medium", words(quality)) : "Not known"),
    Detail: detail,
    ...(isCluster && { Worker: ({ worker }) => worker }),
    "Data age": ({ data_age_s }) => (data_age_s > 10 || data_age_s === null ? duration(data_age_s) : `${data_age_s.toFixed(1)} s`),
    "Frames a second": ({ name }) => rate(name, "frames"),
    "Clips a second": ({ name }) => rate(name, "clips_judged"),
    "Clips dropped": ({ name }) => health.counters[name]?.clips_dropped,
    Disconnects: ({ name }) => health.counters[name]?.disconnects,
  };
  return [
    h(
      "div.figures",
      figure(works ? "Running" : isCluster ? "Not heard" : "Not running", "Detector and alarm logic", `Up for ${duration((now() - Date.parse(health.started_at)) / 1000)}`, !works),
      figure(isCurrent() ? `${cameras_good} of ${cameras}` : "Not known", "Cameras good", "Judged on time", !isCurrent() || cameras_good < cameras),
      figure(health.journal_written ? "Written" : "Not written", "Journal", `${health.disk_free_gb.toFixed(1)} GB of disk free`, !health.journal_written),
      figure(`${evidence_gb.toFixed(2)} GB`, "Evidence", `Of ${evidence_limit_gb} GB. ${health.evidence_waiting} to be written`, evidence_gb > evidence_limit_gb),
    ),
    isCluster && panel("Workers", table("Workers", health.workers, WORKERS, "None is heard, so nothing is known of any camera. Check Redis and the workers.")),
    panel("Cameras", table("Camera health", worstFirst(live.cameras, (camera) => [camera.quality !== "good", reading(camera).rank]), columns, "There are none.")),
    panel(
      "Software",
      facts([
        ["plumewatch", software.plumewatch],
        ["Model", software.model && model(software)],
        ["Back end", software.backend],
        ["Started", moment(health.started_at)],
      ]),
    ),
  ];
}

export const health = () => h("div.stack", heading("System health", link("API", "/docs")), fetched("health", report, EVERY_MS));
