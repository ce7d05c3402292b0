const { clips, places, columns, colours } = JSON.parse(document.getElementById("points").text);
const [choice, legend] = ["colour", "legend"].map((id) => document.getElementById(id));
const MOST_IN_LEGEND = 24;

function shape(parent, name) {
  return parent.appendChild(document.createElementNS(parent.namespaceURI, name));
}

const dots = places.map(([x, y]) => {
  const dot = shape(document.querySelector(".map svg"), "circle");
  const size = { cx: 800 * x, cy: 500 * y, r: places.length > 300 ? 4 : 7 };
  for (const [name, value] of Object.entries(size)) dot.setAttribute(name, value);
  shape(dot, "title");
  return dot;
});

// The colour of each value, and the values that the legend shows.
function scale(name, values) {
  if (name === "emotion") return [new Map(colours), colours.map(([value]) => value)];
  const distinct = [...new Set(values)].sort((a, b) => a - b || (a < b ? -1 : 1));
  const last = distinct.length - 1;
  if (last > 8 && distinct.every((value) => value !== "" && isFinite(value)) && name !== "speaker") {
    const shade = (share) => `oklch(${0.35 + 0.5 * share} 0.15 ${290 - 200 * share})`;
    const shown = [0, 0.25, 0.5, 0.75, 1].map((share) => distinct[Math.round(share * last)]);
    return [new Map(distinct.map((value, rank) => [value, shade(rank / last)])), shown];
  }
  const hue = (rank) => `oklch(${[0.55, 0.75, 0.65][rank % 3]} 0.16 ${265 + 137.5 * rank})`;
  return [new Map(distinct.map((value, rank) => [value, hue(rank)])), distinct];
}

function paint() {
  const [name, values] = columns[choice.selectedIndex];
  const [palette, shown] = scale(name, values);
  dots.forEach((dot, index) => {
    dot.style.fill = palette.get(values[index]);
    dot.firstChild.textContent = `${clips[index]}: ${values[index]}`;
  });
  legend.replaceChildren();
  for (const value of shown.slice(0, MOST_IN_LEGEND)) {
    const item = legend.appendChild(document.createElement("li"));
    item.textContent = value === "" ? "(none)" : value;
    item.style.setProperty("--colour", palette.get(value));
  }
  if (shown.length > MOST_IN_LEGEND) legend.append(`and ${shown.length - MOST_IN_LEGEND} more`);
}

choice.append(...columns.map(([name]) => new Option(name)));
choice.onchange = paint;
paint();
