import { alarmCard, holdFields } from "../alarms.js";
import { cameraPath, may, query, request } from "../api.js";
import { cameraHref, detail, livePicture, reading, VIEWS } from "../cameras.js";
import { scoreTrend } from "../charts.js";
import { h } from "../dom.js";
import { clock, words } from "../format.js";
import { isCurrent, live } from "../live.js";
import { ask, attempt, button, empty, facts, field, heading, link, panel, toggle } from "../widgets.js";

let view = "plain";

function holdButtons({ name, hold }) {
  const [suppression, outOfService] = ["suppression", "out-of-service"].map((part) => `${cameraPath(name)}/${part}`);
  if (hold === "out_of_service") return button("Return to service", attempt(() => request(outOfService, "DELETE")));
  const suppress = () => {
    const fields = [h("p", "For a planned release. Its leak alarms are recorded and do not sound. Faults still do."), holdFields()];
    ask(`Suppress ${name}`, "Suppress", fields, (values) => request(suppression, "PUT", values));
  };
  const takeOut = () => {
    const fields = [h("p", "None of its alarms sounds until it is returned to service."), field("Reason", "reason", { required: true, maxlength: 2000 })];
    ask(`Take ${name} out of service`, "Take out of service", fields, (values) => request(outOfService, "PUT", values));
  };
  return [
    hold ? button("End suppression", attempt(() => request(suppression, "DELETE"))) : button("Suppress leak alarms", suppress),
    button("Take out of service", takeOut),
  ];
}

function state(camera) {
  const { word, tone } = reading(camera);
  const until = camera.hold_until ? ` until ${clock(camera.hold_until)}` : "";
  return panel(
    "State",
    h("p.reading", { class: tone }, h("strong", word), " · ", detail(camera)),
    facts([
      camera.hold && [words(camera.hold), `By ${camera.hold_by}${until}: ${camera.hold_reason}`],
      ["Score", isCurrent() && camera.score !== null && `${camera.score.toFixed(2)}, of ${camera.threshold.toFixed(2)} needed`],
      ["View", camera.view],
      ["Sensitivity", words(camera.sensitivity)],
      ["Priority", words(camera.priority)],
      ["Band", camera.band?.toUpperCase()],
    ]),
    h("div.tools", may("operator") && holdButtons(camera)),
  );
}

export function cameraPage(name) {
  const camera = live.cameras.find((camera) => camera.name === name);
  if (!camera) return [heading(name), empty("There is no such camera.")];
  const alarms = [...live.alarms.values()].filter((alarm) => alarm.camera === name).reverse();
  return [
    heading(name, link("Zones and tests", cameraHref(name, "setup")), toggle("Picture", VIEWS, view, (chosen) => (view = chosen))),
    h(
      "div.split",
      h("div.stack", h("div.stage", livePicture(camera, 240, view)), panel("Score in the last hour", scoreTrend(camera, 3600))),
      h(
        "div.stack",
        state(camera),
        panel(
          "Alarms",
          alarms.length ? h("ol", alarms.slice(0, 10).map((alarm) => alarmCard([alarm]))) : empty(isCurrent() ? "None is open." : "Not known."),
          link("History of this camera", `#/history${query({ camera: name })}`),
        ),
      ),
    ),
  ];
}
