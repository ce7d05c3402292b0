// The recordings that a person has given, and the voice that they have taught.

import { stopRecording, toggleRecording } from "./capture.js";
import { $, chip, colourOf, fillChips, label, picker, plural, pressChip } from "./parts.js";
import { pause } from "./player.js";
import { showResult } from "./result.js";
import { checkToken, health, predict } from "./server.js";

const INVITATION = $("status").textContent;
const TURNS = /\.(rttm|srt|vtt|json)$/i;
// Each has its `file`, and may have `turns`, `channels`, an `answer`, an `error` and a `url`.
const recordings = [];
let shown, retry;
let [neutral, sentences, takes] = [[], 0, 0];
// One request at a time, so that a pile of files does not take all of the server's places.
let queue = Promise.resolve();
let waiting = 0;

const refusal = (message) => Object.assign(new Error(message), { final: true });

function complain(error, again, take) {
  $("error").textContent = error?.message ?? "";
  $("trouble").hidden = !error;
  $("retry").hidden = !(retry = again);
  offer($("rescue"), take);
}

// A take from the microphone exists nowhere else.
function offer(link, take) {
  link.hidden = !take?.url;
  if (take?.url) Object.assign(link, { href: take.url, download: take.file.name });
}

function enqueue(job) {
  waiting += 1;
  $("status").textContent = "Listening…";
  queue = queue.then(job).catch(complain).then(() => {
    if (!--waiting) $("status").textContent = INVITATION;
  });
}

function analyse(recording) {
  Object.assign(recording, { busy: true, error: null });
  enqueue(async () => {
    try {
      recording.voice = neutral;
      recording.answer = await predict(recording, neutral);
    } catch (error) {
      recording.error = error;
      if (error.status === 422) recording.turns = null;
    }
    recording.busy = false;
    if (recording === shown) show(recording);
    else listRecordings();
  });
}

function show(recording) {
  shown = recording;
  if (recording.answer && recording.voice !== neutral && !recording.busy) analyse(recording);
  const { file, answer, error, busy, turns, channels = "auto" } = recording;
  pause();
  complain(error, !error?.final && (() => ask(recording)), recording);
  $("result").hidden = !answer;
  $("result").ariaBusy = busy;
  listRecordings();
  if (!answer) return;
  $("channels").value = channels;
  $("choose-turns").textContent = turns ? `Turns from ${turns.name}` : "Add speakers' turns";
  offer($("save"), recording);
  showResult(answer, file);
}

function ask(recording, changes) {
  analyse(Object.assign(recording, changes));
  show(recording);
}

function listRecordings() {
  const chips = recordings.map((recording) => {
    const { file, answer, error, busy, voice } = recording;
    const current = !busy && !error && voice === neutral && answer;
    const note = busy ? "…" : error ? "failed" : current ? (label(answer) ?? "no speech") : "";
    return chip(file.name, note, (current && colourOf(answer, answer)) || "var(--line)", () => show(recording));
  });
  $("recordings").hidden = chips.length < 2 && !recordings[0]?.error;
  fillChips($("recordings"), chips);
  pressChip($("recordings"), recordings.indexOf(shown));
}

function add(added) {
  recordings.unshift(...added);
  added.filter(({ error }) => !error).forEach(analyse);
  show(added[0]);
}

async function addFiles(files, folders = []) {
  await stopRecording();
  const stem = (file) => file.name.replace(/\.[^.]*$/, "");
  const turnFiles = files.filter((file) => TURNS.test(file.name));
  const sounds = files.filter((file) => !turnFiles.includes(file));
  if (shown && !sounds.length && turnFiles.length === 1) return ask(shown, { turns: turnFiles[0] });
  const pair = sounds.length === 1 && turnFiles.length === 1;
  const added = sounds.map((file) => ({
    file,
    turns: turnFiles.find((turns) => pair || stem(turns) === stem(file)),
    error: folders.includes(file.name) && refusal(`${file.name} is a folder. Drop the files in it.`),
  }));
  for (const file of turnFiles.filter((file) => !added.some(({ turns }) => turns === file))) {
    added.push({ file, error: refusal(`${file.name} holds turns. Drop it with its recording.`) });
  }
  add(added);
}

function learn(clips) {
  complain(null);
  enqueue(async () => {
    const left = [...clips];
    let failure;
    try {
      for (; left.length; left.shift()) {
        const { segments } = await predict({ file: left[0].file, channels: "mix" });
        if (!segments.length) throw new Error(`${left[0].file.name}: no voice was heard in it.`);
        neutral = [...neutral, left[0].file];
        sentences += segments.length;
      }
    } catch (error) {
      failure = error;
    }
    showVoice();
    if (failure) enqueue(() => complain(failure, () => learn(left), left[0]));
  });
}

function showVoice() {
  $("learnt").textContent = sentences ? `· learnt from ${plural(sentences, "sentence")}` : "";
  $("forget").hidden = !sentences;
  if (shown) show(shown);
}

function recordWith(button, name, done, live) {
  $(button).onclick = () => {
    pause();
    const keep = (file) => {
      takes += 1;
      done([{ file, url: URL.createObjectURL(file) }]);
    };
    const take = { button: $(button), name: `${name} ${takes + 1}`, done: keep, neutral: live && neutral };
    complain(null);
    toggleRecording(take).catch(complain);
  };
}

recordWith("record", "Recording", add, true);
recordWith("record-neutral", "Neutral", learn, false);
picker("choose", "file", addFiles);
picker("choose-turns", "turns", ([turns]) => ask(shown, { turns }));
picker("choose-neutral", "neutral", async (files) => {
  await stopRecording();
  learn(files.map((file) => ({ file })));
});
$("channels").onchange = () => ask(shown, { channels: $("channels").value });
$("forget").onclick = () => {
  [neutral, sentences] = [[], 0];
  showVoice();
};
$("retry").onclick = () => retry();
$("access").onsubmit = async (event) => {
  event.preventDefault();
  try {
    await checkToken();
  } catch (error) {
    return complain(error, retry, shown?.error && shown);
  }
  complain(null);
  $("status").textContent = `The token is right. ${INVITATION}`;
  $("record").focus();
  recordings.filter(({ error }) => error?.status === 401).forEach(analyse);
  if (shown) show(shown);
};
for (const kind of ["dragover", "dragleave", "drop"]) {
  addEventListener(kind, (event) => {
    event.preventDefault();
    document.body.classList.toggle("dragging", kind === "dragover");
    if (kind !== "drop" || !event.dataTransfer.files.length) return;
    const entries = [...event.dataTransfer.items].map((item) => item.webkitGetAsEntry());
    const folders = entries.filter((entry) => entry?.isDirectory).map(({ name }) => name);
    addFiles([...event.dataTransfer.files], folders);
  });
}
addEventListener("beforeunload", (event) => {
  if (recordings.some(({ url, answer }) => url && !answer)) event.preventDefault();
});
health().catch(complain);
