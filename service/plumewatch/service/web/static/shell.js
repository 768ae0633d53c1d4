// What stands above every page: the menu, the banners and the most urgent alarm.
import { acknowledgeButton, badge, groupHref, groupTitle, isWaiting, openGroups, stateWords } from "./alarms.js";
import { may, request, session } from "./api.js";
import { h, redraw } from "./dom.js";
import { clock, moment } from "./format.js";
import { isCurrent, isStalled, live, now } from "./live.js";
import { passwordField } from "./pages/access.js";
import { isBlocked, sound } from "./sound.js";
import { ask, attempt, button, field, link, notice } from "./widgets.js";

let lossSilenced = false;

function applyTheme() {
  const preferred = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
  return (document.documentElement.dataset.theme = localStorage.getItem("theme") ?? preferred);
}

function changePassword() {
  const old = field("Present password", "old", { type: "password", required: true, autocomplete: "current-password" });
  ask("Change your password", "Change", [old, passwordField("New password", "new")], (values) => request("me/password", "POST", values));
}

function menu(pages, current) {
  const other = applyTheme() === "dark" ? "light" : "dark";
  const item = ([path, { title }]) => h("a", { href: `#/${path}`, "aria-current": path === current && "page" }, title);
  const signOut = attempt(() => request("me/signout", "POST").then(() => location.assign("/signin")));
  return h(
    "div.menu",
    h("span.brand", "plumewatch"),
    h("nav", { "aria-label": "Pages" }, Object.entries(pages).filter(([, { title, role }]) => title && (!role || may(role))).map(item)),
    h("time.muted", moment(now())),
    h(
      "details.user",
      h("summary", session.user ? `${session.user.name} (${session.user.role})` : "Menu"),
      h(
        "div.panel",
        button(`Use the ${other} theme`, () => (localStorage.setItem("theme", other), redraw())),
        session.user?.has_password && button("Change password", changePassword),
        button("Sign out", signOut),
      ),
    ),
  );
}

function lossBanner() {
  const text = session.ended
    ? ["You are signed out. This page shows no alarms. ", link("Sign in", `/signin${location.hash}`)]
    : isStalled()
      ? "The alarm logic has stopped. Nothing on this page is current."
      : `No connection to plumewatch since ${clock(live.lostAt)}. Nothing on this page is current.`;
  return h("div.banner.lost", { role: "alert", key: "lost" }, h("span", text), !lossSilenced && button("Silence", () => ((lossSilenced = true), redraw())));
}

function urgent(groups) {
  const [group] = groups;
  return h(
    "div.banner.urgent",
    { key: group[0].flood ?? group[0].id, class: group[0].priority },
    h("span", { role: "alert" }, badge(group[0]), " ", link(groupTitle(group), groupHref(group)), " ", stateWords(group[0])),
    groups.length > 1 && link(`${groups.length - 1} more unacknowledged`, "#/alarms"),
    acknowledgeButton(group),
  );
}

export function shell(pages, current) {
  const waiting = openGroups().filter(([alarm]) => isWaiting(alarm));
  const lost = live.online !== null && !isCurrent();
  lossSilenced &&= lost;
  sound(lost ? (lossSilenced ? null : "lost") : (waiting[0]?.[0].priority ?? null));
  const flag = lost ? "OFFLINE · " : live.status?.leak ? "LEAK · " : live.status?.fault ? "FAULT · " : "";
  document.title = `${flag}plumewatch`;
  const skip = () => document.querySelector("h1")?.focus();
  return h(
    "header",
    button("Skip to the page", skip, { class: "skip" }),
    menu(pages, current),
    lost && lossBanner(),
    // The line is always there, so that an alarm does not move the page under a finger.
    waiting.length ? urgent(waiting) : h("div.banner.calm", { key: "calm" }, isCurrent() ? "No unacknowledged alarm." : "Alarms are not known."),
    notice.text && h("div.banner.notice", { role: "alert", key: "notice" }, `Not done. ${notice.text}`, button("Dismiss", () => ((notice.text = null), redraw()))),
    isBlocked() && h("div.banner.blocked", { role: "status", key: "sound" }, "The browser blocks sound, so alarms are silent.", button("Turn on sound", redraw)),
  );
}
