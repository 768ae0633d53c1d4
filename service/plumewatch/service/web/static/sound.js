// The horn. It is a looped recording, because browsers slow the timers of a tab that is in the background.
import { redraw } from "./dom.js";

// Each is a period in seconds, and its beeps' starts and pitches.
const PATTERNS = {
  critical: [1, [[0, 1100], [0.2, 880], [0.4, 1100], [0.6, 880]]],
  high: [2, [[0, 990], [0.25, 990], [0.5, 990]]],
  medium: [4, [[0, 660], [0.25, 660]]],
  low: [8, [[0, 520]]],
  lost: [3, [[0, 440], [0.25, 330]]],
};
const BEEP_S = 0.16;

const audio = new AudioContext();
audio.onstatechange = redraw;
let playing = { name: null };

// Browsers allow sound only after a click or a key.
for (const type of ["click", "keydown"]) addEventListener(type, () => audio.resume(), true);

export const isBlocked = () => audio.state !== "running";

function recording([periodS, beeps]) {
  const buffer = audio.createBuffer(1, periodS * audio.sampleRate, audio.sampleRate);
  const samples = buffer.getChannelData(0);
  const length = BEEP_S * audio.sampleRate;
  for (const [startS, hertz] of beeps) {
    for (let index = 0; index < length; index++) {
      const loudness = 0.5 * Math.min(1, 8 * Math.sin((Math.PI * index) / length));
      samples[Math.round(startS * audio.sampleRate) + index] = loudness * Math.sin((2 * Math.PI * hertz * index) / audio.sampleRate);
    }
  }
  return buffer;
}

/** A priority, "lost", or null for silence. */
export function sound(name) {
  if (name === playing.name) return;
  playing.source?.stop();
  playing = { name, source: name && new AudioBufferSourceNode(audio, { buffer: recording(PATTERNS[name]), loop: true }) };
  playing.source?.connect(audio.destination);
  playing.source?.start();
}
