// Everything that the page says to the server.

import { $ } from "./parts.js";

const NO_ANSWER = "The server does not answer. Is it running?";
const MESSAGE_BYTES = 4e6;
const MOST_UNSENT_BYTES = 1e6;
const token = () => ($("access").hidden ? "" : $("token").value.trim());
const failure = (message, status) => Object.assign(new Error(message), { status });

function wrongToken() {
  $("token").focus();
  return failure("The token is missing or wrong. Enter it above.", 401);
}

function authorization() {
  // No token has other characters, and `fetch` would fail on them as if the server were down.
  if (/[^!-~]/.test(token())) throw wrongToken();
  return token() ? { Authorization: `Bearer ${token()}` } : {};
}

async function ask(path, options) {
  const response = await fetch(path, options).catch(() => Promise.reject(failure(NO_ANSWER)));
  const body = await response.json().catch(() => ({}));
  if (response.ok) return body;
  if (response.status === 401) throw wrongToken();
  const cause = body.error ?? `The server failed with status ${response.status}.`;
  throw failure(body.file ? `${body.file}: ${cause}` : cause, response.status);
}

// Asked again each time, since the model may have changed.
export async function health() {
  const server = await ask("health");
  $("model").textContent = server.model;
  $("caveats").textContent = `About this model: ${server.caveats.join("; ")}.`;
  $("caveats").hidden = !server.caveats.length;
  $("access").hidden = !server.needs_token;
  $("voice").hidden = !server.emotions.some((name) => name.toLowerCase() === "neutral");
  return server;
}

export async function checkToken() {
  await ask("token", { headers: authorization() });
}

export async function predict({ file, turns, channels = "auto" }, neutral = []) {
  const { limits, colours, scale } = await health();
  const parts = [["file", file], ...neutral.map((clip) => ["neutral", clip])];
  if (turns) parts.push(["turns", turns]);
  if (parts.reduce((sum, [, part]) => sum + part.size, 0) > limits.megabytes * 1e6) {
    throw failure(`${file.name} is over the server's limit of ${limits.megabytes} MB.`, 413);
  }
  const body = new FormData();
  for (const [name, part] of parts) {
    await part.slice(0, 1).arrayBuffer().catch(() => {
      throw failure(`${part.name} cannot be read: it is a folder, or has changed. Choose a file.`, 422);
    });
    body.append(name, part);
  }
  const path = `predict?timeline=true&waveform=true&channels=${channels}`;
  return { ...(await ask(path, { method: "POST", body, headers: authorization() })), colours, scale };
}

// `heard(segment)` is called as each utterance ends, and `failed(cause)` at most once.
export function openStream(sampleRate, neutral, heard, failed) {
  const socket = new WebSocket(new URL("stream", location).href.replace(/^http/, "ws"));
  const early = [];
  const close = () => {
    socket.onopen = socket.onmessage = socket.onclose = null;
    socket.close();
  };
  const fail = (cause) => {
    close();
    failed(cause);
  };
  socket.onopen = () => {
    if (neutral.some((clip) => clip.size > MESSAGE_BYTES)) return fail("A neutral file is over 4 MB.");
    socket.send(JSON.stringify({ sample_rate: sampleRate, token: token(), neutral: neutral.length }));
    for (const message of [...neutral, ...early.splice(0)]) socket.send(message);
  };
  socket.onmessage = ({ data }) => {
    const message = JSON.parse(data);
    if (message.type === "segment") heard(message);
    if (message.type === "error") fail(message.error);
  };
  socket.onclose = () => fail("The connection was lost.");
  const mostUnsent = neutral.reduce((sum, clip) => sum + clip.size, MOST_UNSENT_BYTES);
  return {
    close,
    push(samples) {
      if (socket.readyState === WebSocket.CONNECTING) early.push(samples);
      if (socket.readyState !== WebSocket.OPEN) return;
      if (socket.bufferedAmount > mostUnsent) fail("The connection is too slow.");
      else socket.send(samples);
    },
  };
}
