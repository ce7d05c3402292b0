// One recording's lanes and stretches, and the answer for the whole or for one stretch.

import { $, along, chip, clock, colourOf, copy, fillChips, headline, label, make, paint, percent, pressChip, rating } from "./parts.js";
import { load, pause, play, seek } from "./player.js";
import { showSpeakers } from "./speakers.js";
import { drawLane, pointedAt } from "./waveform.js";

const either = new Intl.ListFormat("en-GB", { type: "disjunction" });
let result, shown, parts;
let lanes = [];

export function showResult(answer, file) {
  result = answer;
  const { seconds, segments, speakers } = result;
  load(file, seconds, follow);

  lanes = (speakers ?? [{}]).map(({ speaker }) => makeLane(speaker));
  $("lanes").replaceChildren(...lanes.map(({ element }) => element));
  const marks = [0, 0.25, 0.5, 0.75, 1].map((share) => make("span", clock(share * seconds, seconds < 60 ? 1 : 0)));
  $("axis").replaceChildren(...marks);

  parts = segments.length > 1 ? [result, ...segments] : [];
  const chips = parts.map((part) => {
    if (part === result) return chip("All of it", "", null, () => choose(part));
    const note = [clock(part.start), part.speaker].filter(Boolean).join(" ");
    return chip(label(part), note, colourOf(part, result), () => choose(part));
  });
  fillChips($("segments"), chips);
  showSpeakers(result, choose);
  showAnswer(result);
}

function makeLane(speaker) {
  const element = copy("lane");
  const [name, canvas] = element.children;
  const segments = result.segments.filter((segment) => speaker === undefined || segment.speaker === speaker);
  name.textContent = speaker ?? "";
  canvas.ariaLabel = `Waveform${speaker ? ` of ${speaker}` : ""}, coloured by ${result.target ?? "emotion"}`;
  canvas.onclick = (event) => {
    const { time, segment } = pointedAt(event, result.seconds, segments);
    if (segment) choose(segment);
    else seek(time);
  };
  return { element, canvas, segments };
}

function choose(part) {
  showAnswer(part);
  $("verdict").scrollIntoView({ block: "nearest" });
  if (part !== result) return play(part.start, part.end);
  pause();
  seek(0);
}

// Through a pause the last answer stays. Where two people talk at once, the later one shows.
function follow(time) {
  if (!parts.length) return;
  const begun = result.segments.filter(({ start }) => start <= time);
  const part = time === Infinity ? result : (begun.findLast(({ end }) => time < end) ?? begun.at(-1) ?? result);
  if (part !== shown) showAnswer(part);
}

function showAnswer(answer) {
  shown = answer;
  const { probabilities = {}, likely, interval, speaker } = answer;
  const span = answer === result ? clock(result.seconds, 1) : `${clock(answer.start, 1)} to ${clock(answer.end, 1)}`;
  const who = answer === result && result.speakers?.length > 1 ? "all speakers" : speaker;
  $("subject").textContent = [result.file, who, span].filter(Boolean).join(" · ");
  headline($("verdict"), answer, result);
  const range = likely ? either.format(likely) : interval && `between ${interval.map(rating).join(" and ")}`;
  const words = range ? `Most likely ${range}.` : "";
  $("likely").textContent = label(answer) === null ? "No voice was heard. Try again, closer to the microphone." : words;
  $("unfamiliar").hidden = !answer.unfamiliar;

  const ranked = Object.entries(probabilities).sort(([, a], [, b]) => b - a);
  const rows = ranked.map(([name, share]) => {
    const row = paint(copy("bar"), result.colours[name]);
    row.firstChild.textContent = name;
    row.lastChild.textContent = percent(share);
    row.classList.toggle("likely", likely.includes(name));
    row.style.setProperty("--share", `${100 * share}%`);
    return row;
  });
  $("probabilities").replaceChildren(...(interval ? [intervalRow(answer)] : rows));
  pressChip($("segments"), parts.indexOf(answer));
  draw();
}

// The 90% interval, on the model's scale.
function intervalRow(answer) {
  const row = paint(copy("bar"), colourOf(answer, result));
  const [low, high] = answer.interval.map((end) => along(end, result.scale));
  [row.firstChild.textContent, row.lastChild.textContent] = result.scale.map(rating);
  row.style.setProperty("--share", `${100 * (high - low)}%`);
  row.querySelector("i").style.marginLeft = `${100 * low}%`;
  return row;
}

function draw() {
  for (const { canvas, segments } of lanes) drawLane(canvas, result, segments, shown);
}

new ResizeObserver(draw).observe($("lanes"));
matchMedia("(prefers-color-scheme: dark)").onchange = draw;
