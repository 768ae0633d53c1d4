const SILENCE_MS = 4000;
const PICTURE_MS = 400;
const STATES = {
  unacknowledged: "Active, unacknowledged",
  acknowledged: "Active, acknowledged",
  returned_unacknowledged: "Cleared, unacknowledged",
};

const byId = (id) => document.getElementById(id);
const fromTemplate = (id) => byId(id).content.firstElementChild.cloneNode(true);
const tiles = new Map();
const rows = new Map();

async function request(path, method = "GET") {
  const headers = { "X-Requested-With": "fetch" };
  const reply = await fetch(`/api/v1/${path}`, { method, headers, signal: AbortSignal.timeout(SILENCE_MS) });
  if (reply.status === 401) location.replace("/signin");
  return reply;
}

async function keepPictureFresh(name, image) {
  while (image.isConnected) {
    const jpeg = document.hidden
      ? null
      : await request(`cameras/${encodeURIComponent(name)}/picture`)
          .then((reply) => (reply.ok ? reply.blob() : null))
          .catch(() => null);
    if (jpeg) {
      URL.revokeObjectURL(image.src);
      image.src = URL.createObjectURL(jpeg);
    }
    await new Promise((resume) => setTimeout(resume, PICTURE_MS));
  }
}

function showCamera({ name, leak, fault, quality, detail }) {
  if (!tiles.has(name)) {
    const tile = byId("cameras").appendChild(fromTemplate("camera"));
    tile.querySelector(".name").textContent = name;
    tile.querySelector("img").alt = `Picture from ${name}`;
    tiles.set(name, tile);
    keepPictureFresh(name, tile.querySelector("img"));
  }
  const tile = tiles.get(name);
  tile.classList.toggle("leak", leak === true);
  tile.classList.toggle("unknown", leak === null);
  tile.classList.toggle("blind", quality === "bad");
  tile.querySelector(".state").textContent = leak ? "LEAK" : fault ? "FAULT" : leak === null ? "UNKNOWN" : "Clear";
  tile.querySelector(".detail").textContent = detail;
}

async function acknowledge(id) {
  const reply = await request(`alarms/${id}/acknowledge`, "POST").catch(() => null);
  const cause = reply ? (await reply.json()).detail : "The service does not answer.";
  byId("problem").textContent = reply?.ok ? "" : `Not acknowledged. ${cause}`;
}

function showAlarm({ id, kind, camera, reason, state, raised_at, acknowledged_by }) {
  if (!rows.has(id)) {
    const row = fromTemplate("alarm");
    const what = kind === "leak" ? "Leak" : `Fault (${reason.replaceAll("_", " ")})`;
    row.classList.add(kind);
    row.querySelector(".title").textContent = `${what}: ${camera ?? "the service"}`;
    row.querySelector("time").textContent = new Date(raised_at).toLocaleString([], { timeZoneName: "short" });
    row.querySelector("button").onclick = () => acknowledge(id);
    // Leaks stay above faults, however many of those there are.
    byId("alarms").insertBefore(row, byId("alarms").querySelector(kind === "leak" ? ".alarm" : ".fault"));
    rows.set(id, row);
  }
  const row = rows.get(id);
  row.classList.toggle("returned", state === "returned_unacknowledged");
  row.querySelector(".state").textContent = STATES[state] + (acknowledged_by ? ` by ${acknowledged_by}` : "");
  row.querySelector("button").hidden = state === "acknowledged";
  if (state === "normal") {
    row.remove();
    rows.delete(id);
  }
}

function showSummary(text, title) {
  if (byId("summary").textContent !== text) byId("summary").textContent = text;
  document.title = `${title}plumewatch`;
}

function show(message) {
  if (message.type === "snapshot") {
    for (const shown of [tiles, rows]) {
      shown.forEach((element) => element.remove());
      shown.clear();
    }
    message.alarms.forEach(showAlarm);
  }
  if (message.alarm) {
    showAlarm(message.alarm);
  } else {
    const { leak, fault, cameras, cameras_good, unacknowledged } = message.status;
    message.cameras.forEach(showCamera);
    showSummary(
      `${cameras_good} of ${cameras} cameras good · ${unacknowledged} unacknowledged`,
      leak ? "LEAK · " : fault ? "FAULT · " : "",
    );
  }
  byId("offline").hidden = true;
  byId("no-alarms").hidden = rows.size > 0;
}

function showOffline() {
  byId("offline").hidden = false;
  byId("no-alarms").hidden = true;
  showSummary("No connection", "OFFLINE · ");
  for (const [name, tile] of tiles) {
    showCamera({ name, leak: tile.classList.contains("leak") || null, quality: "bad", detail: "No connection." });
  }
}

function connect() {
  const socket = new WebSocket(`${location.origin.replace("http", "ws")}/api/v1/events`);
  let silence = setTimeout(lost, SILENCE_MS);
  function lost() {
    clearTimeout(silence);
    socket.onclose = socket.onmessage = null;
    socket.close();
    showOffline();
    // A refused websocket gives no status, so this finds out whether the session has ended.
    request("status").catch(() => null);
    setTimeout(connect, 1000);
  }
  socket.onclose = lost;
  socket.onmessage = ({ data }) => {
    clearTimeout(silence);
    silence = setTimeout(lost, SILENCE_MS);
    show(JSON.parse(data));
  };
}

connect();
