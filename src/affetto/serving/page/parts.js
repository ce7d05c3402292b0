// What the page's sections are made of.

const [LOW, HIGH] = [[0x44, 0x72, 0xd6], [0xdc, 0x44, 0x37]];

export const $ = (id) => document.getElementById(id);
export const copy = (template) => $(template).content.firstElementChild.cloneNode(true);
export const make = (tag, textContent = "") => Object.assign(document.createElement(tag), { textContent });
export const percent = (share) => `${Math.round(100 * share)}%`;
export const plural = (count, noun) => `${count} ${noun}${count === 1 ? "" : "s"}`;

export function clock(seconds, decimals = 0) {
  const rounded = Number(seconds.toFixed(decimals));
  const rest = (rounded % 60).toFixed(decimals);
  return `${Math.floor(rounded / 60)}:${rest < 10 ? "0" : ""}${rest}`;
}

export function paint(element, colour) {
  element.style.setProperty("--colour", colour ?? "");
  return element;
}

// An answer has an emotion or, from a regressor, a value. With no speech it has neither.
export const rating = (value) => value.toFixed(2);
export const label = ({ emotion, value }) => emotion ?? (value == null ? null : rating(value));
export const along = (value, [lowest, highest]) => (value - lowest) / (highest - lowest || 1);

// A value's colour runs from blue at the low end of the model's scale to red at the high end.
export function colourOf({ emotion, value }, { colours, scale }) {
  if (value == null) return colours[emotion];
  const share = scale ? along(value, scale) : 0;
  const mixed = LOW.map((low, channel) => Math.round(low + share * (HIGH[channel] - low)));
  return `#${mixed.map((channel) => channel.toString(16).padStart(2, "0")).join("")}`;
}

export function headline(section, answer, model) {
  const { emotion, probabilities, target, value } = answer;
  const [title, figure] = emotion ? [emotion, percent(probabilities[emotion])] : value == null ? ["no speech", ""] : [target, rating(value)];
  paint(section.querySelector(".emotion"), colourOf(answer, model)).textContent = title;
  section.querySelector(".confidence").textContent = figure;
}

export function chip(title, note, colour, onclick) {
  const button = paint(copy("chip"), colour);
  button.querySelector("b").textContent = title;
  button.querySelector("span").textContent = note;
  return Object.assign(button, { onclick });
}

// A row of chips is one tab stop, and the arrow keys move within it.
export function fillChips(row, chips) {
  const focused = [...row.children].indexOf(document.activeElement);
  row.replaceChildren(...chips);
  chips.forEach((one, index) => (one.tabIndex = index ? -1 : 0));
  chips[focused]?.focus();
  row.onkeydown = (event) => {
    const at = chips.indexOf(event.target);
    const to = { ArrowLeft: at - 1, ArrowRight: at + 1, Home: 0, End: chips.length - 1 }[event.key];
    if (!chips[to]) return;
    event.preventDefault();
    chips.forEach((one, index) => (one.tabIndex = index === to ? 0 : -1));
    chips[to].focus();
  };
}

export function pressChip(row, index) {
  const chips = [...row.children];
  chips.forEach((one, at) => (one.ariaPressed = at === index));
  if (!chips[index]) return;
  const focused = chips.indexOf(document.activeElement);
  chips.forEach((one, at) => (one.tabIndex = at === (focused < 0 ? index : focused) ? 0 : -1));
  // `scrollIntoView` would move the page as well, under someone who is reading it.
  const [inner, outer] = [chips[index], row].map((element) => element.getBoundingClientRect());
  const beyond = (start, end) => Math.min(inner[start] - outer[start] - 4, Math.max(inner[end] - outer[end] + 4, 0));
  row.scrollBy(beyond("left", "right"), beyond("top", "bottom"));
}

// A file dialog behind a button.
export function picker(button, input, take) {
  $(button).onclick = () => $(input).click();
  $(input).onchange = () => {
    const files = [...$(input).files];
    $(input).value = ""; // so that the same name can be chosen again
    if (files.length) take(files);
  };
}
