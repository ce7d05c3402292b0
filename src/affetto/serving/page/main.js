import { record } from "./microphone.js";
import { $, clock, pause, showResult } from "./result.js";

const INVITATION = $("status").textContent;
let recording, request, refused;

async function ask(path, options) {
  const response = await fetch(path, options).catch((error) => {
    throw options?.signal.aborted ? error : new Error("The server does not answer. Is it running?");
  });
  const body = await response.json().catch(() => ({}));
  if (response.ok) return body;
  const cause = body.error ?? `The server failed with status ${response.status}.`;
  if (response.status !== 401) throw new Error(body.file ? `${body.file}: ${cause}` : cause);
  $("token").focus();
  throw new Error("The token is missing or wrong. Enter it above.");
}

// Asked again each time, since the model may have changed.
async function health() {
  const server = await ask("health");
  $("model").textContent = server.model;
  $("caveats").textContent = `About this model: ${server.caveats.join("; ")}.`;
  $("caveats").hidden = !server.caveats.length;
  $("access").hidden = !server.needs_token;
  return server;
}

function complain(error) {
  $("error").textContent = error?.message ?? "";
  $("error").hidden = !error;
}

async function analyse(file) {
  request?.abort();
  const { signal } = (request = new AbortController());
  refused = null;
  complain(null);
  pause();
  $("status").textContent = "Listening…";
  $("result").ariaBusy = true;
  try {
    const { limits, colours } = await health();
    if (file.size > limits.megabytes * 1e6) {
      throw new Error(`${file.name} is over the server's limit of ${limits.megabytes} MB.`);
    }
    const body = new FormData();
    body.append("file", file);
    const headers = { Authorization: `Bearer ${$("token").value.trim()}` };
    const options = { method: "POST", body, headers, signal };
    showResult(await ask("predict?timeline=true&waveform=true", options), file, colours);
  } catch (error) {
    if (signal.aborted) return;
    refused = file;
    $("result").hidden = true;
    complain(error);
  }
  $("status").textContent = INVITATION;
  $("result").ariaBusy = false;
}

async function startRecording() {
  complain(null);
  pause();
  const { limits } = await health();
  const started = await record((seconds, level) => {
    $("lamp").style.setProperty("--level", level);
    $("record-label").textContent = `Stop ${clock(Math.floor(seconds))}`;
    if (seconds > limits.seconds - 1) toggleRecording();
  });
  $("status").textContent = "Recording. Speak, then press Stop.";
  document.body.classList.add("recording");
  return started;
}

async function toggleRecording() {
  // A promise, so that a second press while the microphone opens stops it and opens no other.
  const current = recording;
  recording = current ? null : startRecording();
  try {
    if (!current) return await recording;
    const file = await (await current).stop();
    document.body.classList.remove("recording");
    $("record-label").textContent = "Record";
    await analyse(file);
  } catch (error) {
    recording = null;
    complain(error);
  }
}

$("record").onclick = toggleRecording;
$("choose").onclick = () => $("file").click();
$("file").onchange = () => {
  const [file] = $("file").files;
  $("file").value = ""; // so that the same name can be chosen again
  if (file) analyse(file);
};
$("access").onsubmit = (event) => {
  event.preventDefault();
  if (refused) analyse(refused);
  else $("record").focus();
};
for (const kind of ["dragover", "dragleave", "drop"]) {
  addEventListener(kind, (event) => {
    event.preventDefault();
    document.body.classList.toggle("dragging", kind === "dragover");
    if (kind === "drop" && event.dataTransfer.files.length) analyse(event.dataTransfer.files[0]);
  });
}
health().catch(complain);
