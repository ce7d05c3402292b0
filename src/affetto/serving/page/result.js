import { drawWaveform } from "./waveform.js";

export const $ = (id) => document.getElementById(id);
const percent = (share) => `${Math.round(100 * share)}%`;
const copy = (template) => $(template).content.firstElementChild.cloneNode(true);
const either = new Intl.ListFormat("en-GB", { type: "disjunction" });
const audio = $("audio");
let result, colours;
let stopAt = Infinity;

export function clock(seconds, decimals = 0) {
  const rounded = Number(seconds.toFixed(decimals));
  const rest = (rounded % 60).toFixed(decimals);
  return `${Math.floor(rounded / 60)}:${rest < 10 ? "0" : ""}${rest}`;
}

export function showResult(answer, file, palette) {
  [result, colours] = [answer, palette];
  URL.revokeObjectURL(audio.src);
  audio.src = URL.createObjectURL(file);
  audio.onpause();
  $("play").disabled = false;
  $("seek").max = result.seconds;
  showPosition(0);

  const parts = result.segments.length > 1 ? [result, ...result.segments] : [];
  $("segments").replaceChildren(...parts.map(partButton));
  const marks = [0, 0.25, 0.5, 0.75, 1].map((share) => {
    const textContent = clock(share * result.seconds, result.seconds < 60 ? 1 : 0);
    return Object.assign(document.createElement("span"), { textContent });
  });
  $("axis").replaceChildren(...marks);
  $("result").hidden = false;
  showAnswer(result);
  draw();
}

export function pause() {
  audio.pause();
}

function showAnswer(answer) {
  const { emotion, probabilities, likely } = answer;
  const span = answer === result ? "" : `${clock(answer.start, 1)} to `;
  $("subject").textContent = `${result.file} · ${span}${clock(answer.end ?? result.seconds, 1)}`;
  $("emotion").textContent = emotion ?? "no speech";
  $("emotion").style.setProperty("--colour", colours[emotion] ?? "");
  $("confidence").textContent = emotion === null ? "" : percent(probabilities[emotion]);
  $("likely").textContent =
    emotion === null
      ? "No voice was heard. Try again, closer to the microphone."
      : `Most likely ${either.format(likely)}.`;
  $("unfamiliar").hidden = !answer.unfamiliar;

  const ranked = Object.entries(probabilities).sort(([, a], [, b]) => b - a);
  const rows = ranked.map(([name, share]) => {
    const row = copy("bar");
    row.firstChild.textContent = name;
    row.lastChild.textContent = percent(share);
    row.classList.toggle("likely", likely.includes(name));
    row.style.setProperty("--colour", colours[name]);
    row.style.setProperty("--share", `${100 * share}%`);
    return row;
  });
  $("probabilities").replaceChildren(...rows);
}

function partButton(part) {
  const button = copy("segment");
  const whole = part === result;
  button.querySelector("b").textContent = whole ? "All of it" : part.emotion;
  button.querySelector("span").textContent = whole ? "" : clock(part.start);
  button.style.setProperty("--colour", whole ? "" : colours[part.emotion]);
  button.ariaPressed = whole;
  button.onclick = () => {
    for (const other of $("segments").children) other.ariaPressed = other === button;
    showAnswer(part);
    seek(part.start ?? 0);
    if (whole) audio.pause();
    else play(part.end);
  };
  return button;
}

function play(until = Infinity) {
  stopAt = until;
  audio.play().catch(() => {}); // `onerror` tells of a format that this browser cannot play
}

function seek(seconds) {
  stopAt = Infinity;
  audio.currentTime = Math.min(Math.max(seconds, 0), result.seconds);
  showPosition(audio.currentTime);
}

function showPosition(seconds) {
  $("seek").value = seconds;
  $("seek").ariaValueText = clock(seconds, 1);
  $("playhead").style.setProperty("--position", `${Math.min(seconds / result.seconds, 1) * 100}%`);
}

function follow() {
  if (audio.currentTime >= stopAt) audio.pause();
  showPosition(audio.currentTime);
  if (!audio.paused) requestAnimationFrame(follow);
}

function draw() {
  if (result) drawWaveform($("waveform"), result, colours);
}

audio.onplay = () => {
  $("play").ariaLabel = "Pause";
  follow();
};
audio.onpause = () => ($("play").ariaLabel = "Play");
audio.onerror = () => {
  $("play").disabled = true;
  $("status").textContent = "This browser cannot play that format, but the answer stands.";
};
$("play").onclick = () => (audio.paused ? play() : audio.pause());
$("seek").oninput = () => seek($("seek").valueAsNumber);
new ResizeObserver(draw).observe($("waveform"));
matchMedia("(prefers-color-scheme: dark)").onchange = draw;
