// A summary for each speaker of a conversation, or for the one voice of a long recording.

import { $, chip, clock, copy, fillChips, make, paint, percent } from "./parts.js";

// `choose(segment)` is called for a strong moment that a person picks.
export function showSpeakers(result, choose) {
  const alone = result.segments.length > 2 ? [{ ...result, speaker: "All of it" }] : [];
  const cards = (result.speakers ?? alone).map((speaker) => card(speaker, result, choose));
  $("speakers").replaceChildren(...cards);
}

function card({ speaker, emotion, summary }, { segments, colours }, choose) {
  const article = copy("speaker");
  const part = (selector) => article.querySelector(selector);
  part("h3 b").textContent = speaker;
  part("h3 span").textContent =
    emotion === null ? "no speech" : `${emotion} overall · speaks for ${clock(summary.speaking_seconds)}`;
  if (emotion === null) return article;

  const shares = Object.entries(summary.shares).filter(([, share]) => share);
  for (const [name, share] of shares.sort(([, a], [, b]) => b - a)) {
    part(".shares").appendChild(paint(make("i"), colours[name])).style.flexGrow = share;
    part(".legend").append(paint(make("span", `${name} ${percent(share)}`), colours[name]));
  }
  const { start, end } = summary.change ?? {};
  const change = start === end ? `Begins and ends with ${start}.` : `Goes from ${start} to ${end}.`;
  const strongest = summary.strongest.length ? "Strongest moments:" : "";
  part(".change").textContent = `${start ? change : ""} ${strongest}`;

  const moments = summary.strongest.map((moment) => {
    const segment = segments.find((one) => one.start === moment.start && one.speaker === moment.speaker);
    return chip(moment.emotion, clock(moment.start), colours[moment.emotion], () => choose(segment));
  });
  fillChips(part(".chips"), moments);
  return article;
}
