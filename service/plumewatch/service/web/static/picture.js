// <live-picture camera="…" view="plain" period="1000">: a camera's newest picture, marked when it is old.
import { fitFilm } from "./cameras.js";
import { h, patch } from "./dom.js";
import { duration } from "./format.js";

const STALE_S = 3;
const TURN_MS = 120;
const HEADER_BYTES = 8;

class LivePicture extends HTMLElement {
  askedAt = -Infinity;

  disconnectedCallback() {
    URL.revokeObjectURL(this.url);
  }

  show(jpeg, ageS) {
    URL.revokeObjectURL(this.url);
    this.url = URL.createObjectURL(new Blob([jpeg], { type: "image/jpeg" }));
    this.takenAt = this.askedAt - 1000 * ageS;
    this.draw();
  }

  draw() {
    const ageS = (performance.now() - this.takenAt) / 1000;
    const mark = !this.url ? "No picture" : ageS > STALE_S ? `Stale: ${duration(ageS)} old` : this.getAttribute("mark");
    patch(
      this,
      this.url && h("img", { src: this.url, onload: fitFilm, draggable: "false", alt: `Picture from ${this.getAttribute("camera")}` }),
      mark && h("span.mark", mark),
    );
  }
}

customElements.define("live-picture", LivePicture);

// One question is out at a time, so a slow network gives fewer pictures and never older ones.
let socket = null;
let asked = [];
let waitingSince = -Infinity;

function take({ data }) {
  const reply = new DataView(data);
  for (let at = 0; at < data.byteLength; ) {
    const [picture, ageS, length] = [asked.shift(), reply.getFloat32(at), reply.getUint32(at + 4)];
    at += HEADER_BYTES + length;
    if (length && picture.isConnected) picture.show(data.slice(at - length, at), ageS);
  }
  asked = [];
}

setInterval(() => {
  const [now, pictures] = [performance.now(), [...document.querySelectorAll("live-picture")]];
  pictures.forEach((picture) => picture.draw());
  if (document.hidden || !pictures.length) return;
  if (socket?.readyState === WebSocket.OPEN && !asked.length) {
    if (pictures.every((picture) => now - picture.askedAt < picture.getAttribute("period") - TURN_MS / 2)) return;
    [asked, waitingSince] = [pictures, now];
    pictures.forEach((picture) => (picture.askedAt = now));
    socket.send(JSON.stringify(pictures.map((picture) => [picture.getAttribute("camera"), picture.getAttribute("view")])));
  } else if (now - waitingSince > 1000 * (socket?.readyState === WebSocket.CLOSED ? 1 : 2 * STALE_S)) {
    socket?.close();
    socket = new WebSocket(`${location.origin.replace("http", "ws")}/console/pictures`);
    Object.assign(socket, { binaryType: "arraybuffer", onmessage: take });
    [asked, waitingSince] = [[], now];
  }
}, TURN_MS);
