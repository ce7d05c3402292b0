// A summary for each speaker of a conversation, or for the one voice of a long recording.

import { $, chip, clock, colourOf, copy, fillChips, label, make, paint, percent, rating } from "./parts.js";

// `choose(segment)` is called for a strong moment that a person picks.
export function showSpeakers(result, choose) {
  const alone = result.segments.length > 2 ? [{ ...result, speaker: "All of it" }] : [];
  const cards = (result.speakers ?? alone).map((speaker) => card(speaker, result, choose));
  $("speakers").replaceChildren(...cards);
}

function card(answer, result, choose) {
  const { speaker, summary } = answer;
  const article = copy("speaker");
  const part = (selector) => article.querySelector(selector);
  part("h3 b").textContent = speaker;
  part("h3 span").textContent =
    label(answer) === null ? "no speech" : `${label(answer)} overall · speaks for ${clock(summary.speaking_seconds)}`;
  if (label(answer) === null) return article;

  const shares = Object.entries(summary.shares ?? {}).filter(([, share]) => share);
  for (const [name, share] of shares.sort(([, a], [, b]) => b - a)) {
    part(".shares").appendChild(paint(make("i"), result.colours[name])).style.flexGrow = share;
    part(".legend").append(paint(make("span", `${name} ${percent(share)}`), result.colours[name]));
  }
  const [start, end] = [summary.change?.start, summary.change?.end].map((at) => (typeof at === "number" ? rating(at) : at));
  const change = start === end ? `Begins and ends with ${start}.` : `Goes from ${start} to ${end}.`;
  const marked = summary.strongest ?? (start ? [summary.lowest, summary.highest] : []);
  const heading = summary.strongest ? "Strongest moments:" : "Lowest and highest:";
  part(".change").textContent = `${start ? change : ""} ${marked.length ? heading : ""}`;

  const moments = marked.map((moment) => {
    const segment = result.segments.find((one) => one.start === moment.start && one.speaker === moment.speaker);
    return chip(label(moment), clock(moment.start), colourOf(moment, result), () => choose(segment));
  });
  fillChips(part(".chips"), moments);
  if (!shares.length) for (const selector of [".shares", ".legend"]) part(selector).remove();
  return article;
}
