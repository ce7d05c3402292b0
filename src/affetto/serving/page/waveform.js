const STEP = 4;
const PAUSE_COLOUR = "#8792a566";

// Bars of the recording's peaks, on a tinted band for each segment.
export function drawWaveform(canvas, { waveform, seconds, segments }, colours) {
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
  for (const { start, end, emotion } of segments) {
    const [left, span] = [start, end - start].map((time) => (time / seconds) * width);
    fill(`${colours[emotion]}1c`, left, 0, Math.max(span - 1, 1), height, 8);
    pen.fillStyle = getComputedStyle(canvas).color;
    if (pen.measureText(emotion).width + 14 < span) pen.fillText(emotion, left + 7, 17);
  }

  const room = height - 32;
  for (let x = 0; x < width; x += STEP) {
    const [first, last] = [x, x + STEP].map((at) => Math.floor((at / width) * waveform.length));
    // The root keeps a whisper visible beside a shout.
    const size = Math.max(2, room * Math.sqrt(Math.max(...waveform.slice(first, last + 1))));
    const time = ((x + STEP / 2) / width) * seconds;
    const segment = segments.find(({ start, end }) => start <= time && time < end);
    const colour = segment ? colours[segment.emotion] : PAUSE_COLOUR;
    fill(colour, x, 25 + (room - size) / 2, STEP - 1.5, size, 2);
  }
}
