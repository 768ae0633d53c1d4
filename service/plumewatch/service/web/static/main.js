import { forget } from "./api.js";
import { h, onRedraw, patch, redraw } from "./dom.js";
import { connect, live } from "./live.js";
import { access } from "./pages/access.js";
import { alarmList } from "./pages/alarm-list.js";
import { alarmPage } from "./pages/alarm.js";
import { audit } from "./pages/audit.js";
import { cameraPage } from "./pages/camera.js";
import { health } from "./pages/health.js";
import { historyPage } from "./pages/history.js";
import { overview } from "./pages/overview.js";
import { performancePage } from "./pages/performance.js";
import { register } from "./pages/register.js";
import { setupList } from "./pages/setup-list.js";
import { setupPage } from "./pages/setup.js";
import "./picture.js";
import { shell } from "./shell.js";
import { empty, heading, here, notice } from "./widgets.js";

const PAGES = {
  "": { title: "Overview", list: overview },
  cameras: { one: cameraPage },
  alarms: { title: "Alarms", list: alarmList, one: alarmPage },
  history: { title: "History", list: historyPage },
  register: { title: "Register", list: register },
  performance: { title: "Performance", list: performancePage },
  health: { title: "Health", list: health },
  setup: { title: "Cameras", list: setupList, one: setupPage },
  audit: { title: "Audit", list: audit, role: "operator" },
  access: { title: "Access", list: access, role: "admin" },
};

/** A page that fails must not take the banners and the horn with it. */
function page(section, name) {
  try {
    if (!live.status) return [heading("plumewatch"), empty("Connecting…")];
    const draw = PAGES[section]?.[name ? "one" : "list"];
    return draw ? draw(decodeURIComponent(name)) : [heading("No such page"), empty("Choose one from the menu.")];
  } catch (error) {
    reportError(error);
    return [heading("This page cannot be shown"), empty(error.message)];
  }
}

let shownAt = here();

onRedraw(() => {
  const [, section = "", name = ""] = here().split("/");
  patch(document.getElementById("console"), shell(PAGES, section), h("main", { key: here() }, page(section, name)));
  if (shownAt !== here()) document.querySelector("h1")?.focus();
  shownAt = here();
});

addEventListener("hashchange", () => {
  notice.text = null;
  forget();
  redraw();
});
setInterval(redraw, 500);
redraw();
connect();
