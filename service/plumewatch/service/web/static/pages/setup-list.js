// The cameras, and adding one.
import { cameraPath, may, request } from "../api.js";
import { cameraHref, detail, reading } from "../cameras.js";
import { h } from "../dom.js";
import { words } from "../format.js";
import { live } from "../live.js";
import { ask, button, field, heading, link, panel, table } from "../widgets.js";

const connectionFields = [
  field("Address", "url", { required: true, placeholder: "rtsp://192.0.2.10/stream1", autocomplete: "off" }),
  field("User, if any", "username", { autocomplete: "off" }),
  field("Password, if any", "password", { type: "password", autocomplete: "new-password" }),
];

export const BANDS = [["", "Not known"], ["mwir", "3-5 µm (MWIR)"], ["lwir", "8-12 µm (LWIR)"]];

/** Tries the address, shows its picture, and then saves. A camera that is not up yet can be saved by asking twice. */
function askConnection(title, action, fields, save) {
  let failed = null;
  ask(title, "Test the camera", fields, async (values) => {
    const { url, username, password } = values;
    if (failed === JSON.stringify(values)) return save(values);
    const trial = await request("camera-trial", "POST", { url, username, password });
    if (trial.reason !== "ok") {
      failed = JSON.stringify(values);
      throw new Error(`${trial.detail} To save it as it is, press the button again.`);
    }
    const shown = [h("p", `It works: ${trial.width}×${trial.height} at ${trial.fps} frames a second.`), h("img", { src: trial.picture, alt: "Its picture" })];
    ask(title, action, shown, () => save(values));
  });
}

function addCamera() {
  const fields = [field("Name", "name", { required: true, maxlength: 64, pattern: "[^\\/]+", title: "No slash" }), connectionFields, field("Band", "band", { choices: BANDS })];
  askConnection("Add a camera", "Add it", fields, async ({ band, name, ...connection }) => {
    await request("cameras", "POST", { ...connection, name: name.trim(), settings: { band: band || null } });
    location.hash = cameraHref(name.trim(), "setup");
  });
}

export function connectionButtons(name) {
  const change = () => askConnection(`Address of ${name}`, "Use it", connectionFields, (values) => request(`${cameraPath(name)}/connection`, "PUT", values));
  const remove = () =>
    ask(`Remove ${name}`, "Remove", h("p", "Its area is then unwatched, and its standing alarms clear. Its history stays."), async () => {
      await request(cameraPath(name), "DELETE");
      location.hash = "#/setup";
    });
  return may("admin") && [button("Change the address", change), button("Remove the camera", remove)];
}

function reload() {
  ask("Reload the config file", "Reload", h("p", "This puts changes that were made by hand in force. If the file has an error, nothing changes."), async () => {
    const { needs_restart } = await request("config/reload", "POST");
    return h("p", "It is in force.", needs_restart.length > 0 && ` These need a restart: ${needs_restart.join(", ")}.`);
  });
}

export function setupList() {
  const columns = {
    Camera: ({ name }) => link(name, cameraHref(name, "setup")),
    State: (camera) => reading(camera).word,
    Detail: detail,
    Sensitivity: ({ sensitivity }) => words(sensitivity),
    Priority: ({ priority }) => words(priority),
  };
  const none = may("admin") ? "There are none yet." : "There are none yet. An admin can add one.";
  return [
    heading("Cameras", may("admin") && [button("Reload the config file", reload), button("Add a camera", addCamera, { class: "primary" })]),
    panel("Choose one to set it up and test it", table("Cameras", live.cameras, columns, none)),
  ];
}
