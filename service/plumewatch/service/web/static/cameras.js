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
    : camera.fault && camera.quality === "uncertain" && camera.reason !== "recovering" ? ["IN DOUBT", "unknown", 3.5]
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

export const cameraHref = (name, section = "cameras") => `#/${section}/${encodeURIComponent(name)}`;

/** Places an element over a picture, by a box in fractions of it. */
export const boxStyle = ([x1, y1, x2, y2]) => `inset: ${100 * y1}% ${100 * (1 - x2)}% ${100 * (1 - y2)}% ${100 * x1}%`;

/** For the `onload` of a picture in a `.film`, which then takes the picture's shape, so that boxes fit. */
export function fitFilm({ target }) {
  target.closest(".film")?.style.setProperty("--shape", (target.naturalWidth ?? target.videoWidth) / (target.naturalHeight ?? target.videoHeight));
}

export const VIEWS = [["plain", "Plain"], ["enhanced", "Gas-enhanced"]];
