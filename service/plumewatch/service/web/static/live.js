// The plant as the websocket last told of it.
import { refresh, request, session } from "./api.js";
import { redraw } from "./dom.js";

const SILENCE_MS = 3500;
const RETRY_MS = 1000;
const STALLED_MS = 4500;
const RENEW_MS = 6 * 3600_000;

export const live = { online: null, lostAt: null, status: null, cameras: [], alarms: new Map(), beatAt: 0 };

/** The connection is up, and the alarm logic behind it is not running. */
export const isStalled = () => live.online && performance.now() - live.beatAt > STALLED_MS;

export const isCurrent = () => live.online && !isStalled();

/** By the service's clock, which a wall display's may not agree with. */
export const now = () => Date.now() + (live.clockOffsetMs ?? 0);

function take(message) {
  if (message.type === "snapshot") {
    live.alarms = new Map(message.alarms.map((alarm) => [alarm.id, alarm]));
    live.beatAt = performance.now();
    askWhoIsSignedIn();
  }
  if (message.alarm?.state === "normal") live.alarms.delete(message.alarm.id);
  else if (message.alarm) live.alarms.set(message.alarm.id, message.alarm);
  if (message.status) {
    if (message.status.heartbeat !== live.status?.heartbeat) live.beatAt = performance.now();
    if (message.type === "snapshot" || message.seq !== live.status.seq) refresh();
    live.clockOffsetMs = Date.parse(message.status.time) - Date.now();
    Object.assign(live, { status: message.status, cameras: message.cameras, online: true, lostAt: null });
  }
  redraw();
}

async function askWhoIsSignedIn() {
  session.user = await request("me").catch(() => session.user);
  redraw();
}

export function connect() {
  const socket = new WebSocket(`${location.origin.replace("http", "ws")}/api/v1/events`);
  let silence = setTimeout(lost, SILENCE_MS);
  function lost() {
    clearTimeout(silence);
    socket.onclose = socket.onmessage = null;
    socket.close();
    Object.assign(live, { online: false, lostAt: live.lostAt ?? now() });
    redraw();
    // A refused websocket gives no status, so this finds out whether the session has ended.
    askWhoIsSignedIn();
    setTimeout(connect, RETRY_MS);
  }
  socket.onclose = lost;
  socket.onmessage = ({ data }) => {
    clearTimeout(silence);
    silence = setTimeout(lost, SILENCE_MS);
    take(JSON.parse(data));
  };
}

setInterval(askWhoIsSignedIn, RENEW_MS);
