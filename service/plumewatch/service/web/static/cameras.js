// How a camera's state is shown.
import { PRIORITIES } from "./alarms.js";
import { h } from "./dom.js";
import { words } from "./format.js";
import { isCurrent, live } from "./live.js";

/** Its word, its colour and its rank. Without current data, nothing reads as clear. */
export function reading(camera) {
  const leaks = camera.leak ? [...live.alarms.values()].filter((a) => a.camera === camera.name && a.kind === "leak" && !a.cleared_at) : [];
  const level = Math.max(...leaks.filter((alarm) => !alarm.hold).map((alarm) => PRIORITIES.indexOf(alarm.priority)));
  const [word, tone, rank] =
    camera.leak && level >= 0 ? ["LEAK", PRIORITIES[level], 6 + level]
    : camera.leak ? ["LEAK, held", "held", 5]
    : !isCurrent() ? ["UNKNOWN", "unknown", 0]
    : camera.hold === "out_of_service" ? ["Out of service", "held", 2]
    : camera.fault ? ["FAULT", "medium", 4]
    : camera.leak === null ? ["UNKNOWN", "unknown", 3]
    : camera.hold ? [words(camera.hold), "held", 1]
    : ["Clear", "clear", 0];
  return { word, tone, rank };
}

export const detail = (camera) => (isCurrent() ? camera.detail : "No current data.");

export function livePicture(camera, period, view = "plain") {
  const mark = camera.quality === "bad" ? "Not judged" : null;
  return h("live-picture", { key: camera.name, camera: camera.name, period, view, mark });
}

export const VIEWS = [["plain", "Plain"], ["enhanced", "Gas-enhanced"]];
