import { colourOf, label } from "./parts.js";

const STEP = 4;
const PAUSE_COLOUR = "#8792a566";
const REACH = 8; // pixels: a finger is wider than a short stretch

// Bars of the recording's peaks, on a tinted band for each segment of one lane.
export function drawLane(canvas, result, segments, chosen) {
  const { waveform, seconds, speakers } = result;
  const { clientWidth: width, clientHeight: height } = canvas;
  canvas.width = width * devicePixelRatio;
  canvas.height = height * devicePixelRatio;
  const pen = canvas.getContext("2d");
  pen.scale(devicePixelRatio, devicePixelRatio);
  const fill = (colour, ...shape) => {
    pen.fillStyle = colour;
    pen.beginPath();
    pen.roundRect(...shape);
    pen.fill();
  };

  pen.font = "600 12px Inter, system-ui, sans-serif";
  for (const segment of segments) {
    const [{ start, end }, text] = [segment, label(segment)];
    const [left, span] = [start, end - start].map((time) => (time / seconds) * width);
    fill(colourOf(segment, result) + (segment === chosen ? "55" : "1c"), left, 0, Math.max(span - 1, 2), height, 8);
    pen.fillStyle = getComputedStyle(canvas).color;
    if (pen.measureText(text).width + 14 < span) pen.fillText(text, left + 7, 16);
  }

  const room = height - 26;
  for (let x = 0; x < width; x += STEP) {
    const [from, to] = [x, x + STEP].map((at) => at / width);
    // By overlap, since a stretch can be shorter than a bar.
    const overlap = ({ start, end }) => Math.min(end, to * seconds) - Math.max(start, from * seconds);
    const [segment] = segments.filter((one) => overlap(one) > 0).sort((a, b) => overlap(b) - overlap(a));
    const peaks = waveform.slice(Math.floor(from * waveform.length), Math.floor(to * waveform.length) + 1);
    // The root keeps a whisper visible beside a shout. Between a speaker's turns the sound is another's.
    const size = Math.max(segment ? 4 : 2, segment || !speakers ? room * Math.sqrt(Math.max(...peaks)) : 0);
    fill(segment ? colourOf(segment, result) : PAUSE_COLOUR, x, 21 + (room - size) / 2, STEP - 1.5, size, 2);
  }
}

// The time under a click, and the segment there or within reach.
export function pointedAt(event, seconds, segments) {
  const perPixel = seconds / event.target.clientWidth;
  const time = event.offsetX * perPixel;
  const distance = ({ start, end }) => Math.max(start - time, time - end, 0);
  const [segment] = segments.filter((one) => distance(one) <= REACH * perPixel).sort((a, b) => distance(a) - distance(b));
  return { time, segment };
}
