// <live-picture camera="…" view="plain" period="1000">: a camera's newest picture, marked when it is old.
import { cameraPath, send } from "./api.js";
import { h, patch } from "./dom.js";
import { duration } from "./format.js";

const STALE_S = 3;

class LivePicture extends HTMLElement {
  async connectedCallback() {
    if (this.running) return;
    this.running = true;
    const ageing = setInterval(() => this.draw(), 500);
    while (this.isConnected) {
      const pause = new Promise((resume) => setTimeout(resume, Number(this.getAttribute("period"))));
      if (!document.hidden) await this.fetchNewest().catch(() => {});
      this.draw();
      await pause;
    }
    clearInterval(ageing);
    URL.revokeObjectURL(this.url);
    this.running = false;
  }

  async fetchNewest() {
    const askedAt = performance.now();
    const path = `${cameraPath(this.getAttribute("camera"))}/picture?view=${this.getAttribute("view") ?? "plain"}`;
    const reply = await send(path, "GET", undefined, 1000 * STALE_S);
    const jpeg = await reply.blob();
    URL.revokeObjectURL(this.url);
    this.url = URL.createObjectURL(jpeg);
    this.takenAt = askedAt - 1000 * reply.headers.get("Picture-Age");
  }

  draw() {
    const ageS = (performance.now() - this.takenAt) / 1000;
    const mark = !this.url ? "No picture" : ageS > STALE_S ? `Stale: ${duration(ageS)} old` : this.getAttribute("mark");
    patch(
      this,
      this.url && h("img", { src: this.url, alt: `Picture from ${this.getAttribute("camera")}` }),
      mark && h("span.mark", mark),
    );
  }
}

customElements.define("live-picture", LivePicture);
