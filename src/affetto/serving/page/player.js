// Playing a recording, from the place that is asked for.

import { $, clock } from "./parts.js";

const DECODED_RATE = 32000;
const audio = $("audio");
let file, seconds, moved, loading;
let stopAt = Infinity;

// `onmove(time)` is called as it plays, and when a person moves the slider.
export function load(recording, length, onmove) {
  [seconds, moved] = [length, onmove];
  $("seek").max = seconds;
  if (recording !== file) {
    file = recording;
    URL.revokeObjectURL(audio.src);
    audio.removeAttribute("src");
    audio.load();
    audio.onpause();
    loading = null;
    showPlayable(true);
  }
  seek(0);
}

export async function play(from = $("seek").valueAsNumber, until = Infinity) {
  const wanted = file;
  seek(from);
  stopAt = until;
  loading ??= seekable(file).then((sound) => {
    if (wanted === file) audio.src = URL.createObjectURL(sound);
  });
  await loading;
  if (wanted !== file) return;
  audio.currentTime = $("seek").valueAsNumber;
  audio.play().catch(() => {}); // `onerror` tells of a format that this browser cannot play
}

export function pause() {
  audio.pause();
}

export function seek(time) {
  stopAt = Infinity;
  if (audio.src) audio.currentTime = time;
  showPosition(time);
}

// MP3 and raw AAC have no exact index, so a browser guesses where a time lies, and can be seconds
// out. Those are decoded whole. Other formats keep their timestamps, which may have gaps.
async function seekable(sound) {
  try {
    const [first, second, third] = new Uint8Array(await sound.slice(0, 3).arrayBuffer());
    const tagged = String.fromCharCode(first, second, third) === "ID3";
    if (!tagged && !(first === 0xff && second >= 0xe0) && !/\.(mp3|aac)$/i.test(sound.name)) return sound;
    return wav(await new OfflineAudioContext(1, 1, DECODED_RATE).decodeAudioData(await sound.arrayBuffer()));
  } catch {
    return sound;
  }
}

function wav(decoded) {
  const { numberOfChannels: channels, sampleRate, length } = decoded;
  const samples = new Int16Array(channels * length);
  for (let channel = 0; channel < channels; channel++) {
    const own = decoded.getChannelData(channel);
    for (let at = 0; at < length; at++) samples[at * channels + channel] = 32767 * Math.max(-1, Math.min(own[at], 1));
  }
  const [long, short] = [Uint32Array, Uint16Array].map((Kind) => (...values) => Kind.from(values));
  const format = [short(1, channels), long(sampleRate, 2 * channels * sampleRate), short(2 * channels, 16)];
  const header = ["RIFF", long(36 + samples.byteLength), "WAVEfmt ", long(16), ...format];
  return new Blob([...header, "data", long(samples.byteLength), samples], { type: "audio/wav" });
}

function showPosition(time) {
  $("seek").value = time;
  $("seek").ariaValueText = clock(time, 1);
  $("lanes").style.setProperty("--position", `${Math.min(time / seconds, 1) * 100}%`);
}

function showPlayable(playable) {
  $("play").disabled = !playable;
  $("unplayable").hidden = playable;
}

function follow() {
  if (audio.paused) return;
  if (audio.currentTime >= stopAt) return audio.pause();
  showPosition(audio.currentTime);
  if (stopAt === Infinity) moved(audio.currentTime);
}

function animate() {
  follow();
  if (!audio.paused) requestAnimationFrame(animate);
}

audio.onplay = () => {
  $("play").ariaLabel = "Pause";
  $("verdict").ariaLive = "off"; // a screen reader would talk over the recording
  animate();
};
audio.onpause = () => {
  $("play").ariaLabel = "Play";
  $("verdict").ariaLive = "polite";
};
audio.ontimeupdate = follow; // a tab in the background draws no frames
audio.onended = () => {
  if (stopAt === Infinity) moved(Infinity);
  showPosition(0);
};
audio.onerror = () => showPlayable(false);
$("play").onclick = () => (audio.paused ? play() : pause());
$("seek").oninput = () => {
  seek($("seek").valueAsNumber);
  moved($("seek").valueAsNumber);
};
