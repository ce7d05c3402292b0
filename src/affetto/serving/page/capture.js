// The buttons that record, and the emotion shown as a person speaks.

import { record } from "./microphone.js";
import { $, chip, clock, colourOf, headline, label, paint } from "./parts.js";
import { checkToken, health, openStream } from "./server.js";

const TRAIL = 12;
// A promise, so that a second press while the microphone opens stops it and opens no other.
let taking = null;

// `take` has the `button`, the file's `name`, `done(file)` and, for live answers, `neutral` clips.
export async function toggleRecording(take) {
  if (taking) return stopRecording();
  const mine = (taking = start(take));
  await mine.catch((error) => {
    if (taking === mine) taking = null;
    throw error;
  });
}

export async function stopRecording() {
  const current = taking;
  taking = null;
  const stop = await current?.catch(() => null);
  await stop?.();
}

async function start({ button, name, done, neutral }) {
  const { limits, colours, scale, needs_token } = await health();
  if (needs_token) await checkToken();
  const microphone = await record();
  const live = neutral ? showLive(microphone, neutral, { colours, scale }) : null;
  microphone.tapped.catch(() => live?.failed("This browser gives no samples."));
  microphone.onsamples = (samples) => {
    button.style.setProperty("--level", Math.sqrt(Math.max(0, ...samples) / 32768));
    live?.push(samples);
  };
  const caption = button.querySelector("span");
  const idle = caption.textContent;
  const timer = setInterval(() => {
    caption.textContent = `Stop ${clock(Math.floor(microphone.seconds()))}`;
    if (microphone.seconds() > limits.seconds - 1 || microphone.unplugged()) stopRecording();
  }, 100);
  button.classList.add("recording");

  return async () => {
    clearInterval(timer);
    live?.close();
    $("live").hidden = true;
    button.classList.remove("recording");
    caption.textContent = idle;
    done(await microphone.stop(name));
  };
}

function showLive(microphone, neutral, model) {
  const emotion = paint($("live").querySelector(".emotion"), null);
  emotion.textContent = "listening…";
  $("live").querySelector(".confidence").textContent = "";
  $("live-note").textContent = "An answer comes at each pause. Press Stop for the whole.";
  $("trail").replaceChildren();
  $("live").hidden = false;

  const heard = (segment) => {
    headline($("live"), segment, model);
    const mark = chip(label(segment), clock(segment.start), colourOf(segment, model));
    $("trail").prepend(Object.assign(mark, { inert: true }));
    $("trail").children[TRAIL]?.remove();
  };
  const failed = (cause) => {
    headline($("live"), { emotion: null }, model);
    emotion.textContent = "recording…";
    $("live-note").textContent = `No live answers. ${cause} The recording goes on.`;
  };
  return { ...openStream(microphone.sampleRate, neutral, heard, failed), failed };
}
