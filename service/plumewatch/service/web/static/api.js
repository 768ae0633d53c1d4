// Talks to the REST API.
import { redraw } from "./dom.js";

// A coverage map or a replay can take minutes on a busy machine.
const WORK_MS = 600_000;
const READ_MS = 20_000;

export const session = { user: null, ended: false };

export const may = (role) => ["viewer", "operator", "admin"].indexOf(session.user?.role) >= ["viewer", "operator", "admin"].indexOf(role);

export const cameraPath = (name) => `cameras/${encodeURIComponent(name)}`;

export function query(values) {
  const text = new URLSearchParams(Object.entries(values).filter(([, value]) => value)).toString();
  return text && `?${text}`;
}

/** Gives the reply if it is a success, and otherwise throws an error whose message is for the operator. */
export async function send(path, method = "GET", body = undefined) {
  const headers = { "X-Requested-With": "fetch", "Content-Type": "application/json" };
  const options = { method, headers, body: JSON.stringify(body), signal: AbortSignal.timeout(method === "GET" ? READ_MS : WORK_MS) };
  const reply = await fetch(`/api/v1/${path}`, options).catch(() => {
    throw new Error("The service does not answer.");
  });
  if (reply.ok || reply.status === 401) session.ended = !reply.ok;
  if (reply.ok) return reply;
  const { detail } = await reply.json().catch(() => ({ detail: `The service answered with error ${reply.status}.` }));
  const explained = (problem) => (problem.type === "string_too_short" ? `Give the ${problem.loc.at(-1)}.` : `${problem.loc.at(-1)}: ${problem.msg.replace("Value error, ", "")}`);
  throw new Error(session.ended ? "You are signed out." : (detail.map?.(explained).join(" ") ?? detail));
}

export async function request(path, method = "GET", body = undefined) {
  const reply = await send(path, method, body);
  if (method !== "GET") refresh();
  return reply.status === 204 ? null : reply.json();
}

const cache = new Map();
let generation = 0;

/** `{data, error}` as they are now. It asks again after `everyMs` or `refresh`, and redraws when the answer comes. */
export function loaded(path, everyMs = 60_000) {
  if (!cache.has(path)) cache.set(path, {});
  const entry = cache.get(path);
  const stale = entry.generation !== generation || performance.now() - entry.askedAt > (entry.error ? 2000 : everyMs);
  if (stale && !entry.asking) {
    Object.assign(entry, { asking: true, generation, askedAt: performance.now() });
    request(path)
      .then(
        (data) => Object.assign(entry, { data, error: null }),
        (error) => Object.assign(entry, { error: error.message }),
      )
      .then(() => {
        entry.asking = false;
        redraw();
      });
  }
  return entry;
}

export function refresh() {
  generation += 1;
  redraw();
}

export function forget() {
  cache.clear();
}
