const PAGE_SIZE = 20;
const $ = (selector) => document.querySelector(selector);
const percent = (share) => (share < 0.01 ? "under 1%" : `${Math.round(100 * share)}%`);
const number = (count) => count.toLocaleString("en");
const link = (place) => `#${new URLSearchParams(place)}`;
const player = $("audio");
let playing = null;
let saving = Promise.resolve();

function element(name, properties, ...children) {
  const made = Object.assign(document.createElement(name), properties);
  made.append(...children);
  return made;
}

function tell(fault) {
  Object.assign($("#fault"), { textContent: fault, hidden: !fault });
}

async function ask(address, options) {
  const answer = await fetch(address, options).catch(() => {
    throw new Error("The server has stopped. Start `affetto listen` again.");
  });
  if (!answer.ok) throw new Error((await answer.json()).detail);
  tell("");
  return answer;
}

addEventListener("unhandledrejection", (event) => tell(event.reason.message));
const { clips, classes, emotions, corrected } = await (await ask("clips")).json();
const corrections = new Map(corrected);
const surest = clips.toSorted((a, b) => b.confidence - a.confidence);
const wrong = (clip) => clip.label !== clip.predicted;
const speakers = [...Map.groupBy(clips, (clip) => clip.speaker)]
  .map(([name, own]) => ({ name, own, errors: own.filter(wrong).length }))
  .sort((a, b) => b.errors / b.own.length - a.errors / a.own.length);

// Each gives a sentence and its clips.
const VIEWS = {
  doubtful: () => [
    "The labels that the model finds least likely come first. The model may be the one that is wrong: trust your ears.",
    clips,
  ],
  errors: () => ["The errors that the model is surest of come first.", surest.filter(wrong)],
  cell: ({ label, predicted }) => [
    label ? `Labelled ${label} and heard as ${predicted}, the surest first.` : "Choose a cell.",
    surest.filter((clip) => clip.label === label && clip.predicted === predicted),
  ],
  speaker: ({ speaker }) => {
    const index = Math.max(0, speakers.findIndex(({ name }) => name === speaker));
    $("#speakers select").selectedIndex = index;
    return ["Speakers are listed by their share of errors, and clips by doubt.", speakers[index].own];
  },
  corrected: () => [
    "The clips that you have changed. Choose the first label again to take a change back.",
    clips.filter(({ clip }) => corrections.has(clip)),
  ],
};

function stop() {
  player.pause();
  playing?.setAttribute("aria-pressed", false);
  playing = null;
}

async function play(button, clip) {
  const again = playing === button;
  stop();
  if (again) return;
  playing = button;
  button.setAttribute("aria-pressed", true);
  try {
    const sound = await (await ask(`audio?${new URLSearchParams({ clip })}`)).blob();
    if (playing !== button) return;
    URL.revokeObjectURL(player.src);
    player.src = URL.createObjectURL(sound);
    await player.play();
  } catch (error) {
    if (playing !== button) return;
    stop();
    tell(error.message);
  }
}

function countCorrections() {
  $("#count").textContent = `${number(corrections.size)} corrected so far.`;
}

async function correct(clip, emotion) {
  const body = JSON.stringify({ clip: clip.clip, emotion });
  const headers = { "Content-Type": "application/json" };
  await ask("corrections", { method: "PUT", headers, body, keepalive: true });
  if (emotion === clip.emotion) corrections.delete(clip.clip);
  else corrections.set(clip.clip, emotion);
  countCorrections();
}

function row(clip) {
  const button = element("button", { ariaLabel: `Play ${clip.clip}`, ariaPressed: false });
  const options = [...emotions.map((name) => new Option(name, name)), new Option("(leave out)", "")];
  const choice = element("select", { ariaLabel: `Label of ${clip.clip}` }, ...options);
  const about = [clip.speaker && `speaker ${clip.speaker}`, `${clip.seconds.toFixed(1)} s`, clip.sentence];
  const item = element(
    "li",
    {},
    button,
    element("div", {}, clip.clip, element("small", {}, about.filter(Boolean).join(" · "))),
    element(
      "div",
      {},
      "heard as ",
      element("b", {}, clip.predicted),
      ` (${percent(clip.confidence)})`,
      element("small", {}, `labelled ${clip.label} (${percent(clip.self_confidence)})`),
    ),
    choice,
  );
  const showSaved = () => {
    choice.value = corrections.get(clip.clip) ?? clip.emotion;
    item.classList.toggle("corrected", corrections.has(clip.clip));
  };
  button.onclick = () => play(button, clip.clip);
  choice.onchange = () => {
    const emotion = choice.value;
    // One at a time, so that the last choice is the one that is kept.
    const mine = (saving = saving
      .then(() => correct(clip, emotion))
      .catch((error) => tell(`Not saved. ${error.message}`))
      .then(() => (mine === saving || choice.value === emotion) && showSaved()));
  };
  showSaved();
  return item;
}

function drawMatrix(place) {
  const heads = ["Labelled ↓ heard as →", ...classes].map((name) => element("th", {}, name));
  const byLabel = Map.groupBy(clips, (clip) => clip.label);
  const rows = classes.filter((label) => byLabel.has(label)).map((label) => {
    const answers = Map.groupBy(byLabel.get(label), (clip) => clip.predicted);
    const cells = classes.map((predicted) => {
      const count = answers.get(predicted)?.length ?? 0;
      const ariaCurrent = (place.label === label && place.predicted === predicted) || null;
      const href = link({ view: "cell", label, predicted });
      const cell = element("td", { className: "heat" }, count ? element("a", { href, ariaCurrent }, count) : "");
      cell.style.setProperty("--share", `${(70 * count) / byLabel.get(label).length}%`);
      return cell;
    });
    return element("tr", {}, element("th", { scope: "row" }, label), ...cells);
  });
  $("#matrix table").replaceChildren(element("thead", {}, element("tr", {}, ...heads)), element("tbody", {}, ...rows));
}

function show() {
  const place = Object.fromEntries(new URLSearchParams(location.hash.slice(1)));
  const view = Object.hasOwn(VIEWS, place.view) ? place.view : "doubtful";
  const [about, own] = VIEWS[view](place);
  const last = Math.max(0, Math.ceil(own.length / PAGE_SIZE) - 1);
  const page = Math.min(Math.max(0, parseInt(place.page) || 0), last);
  const shown = own.slice(page * PAGE_SIZE, (page + 1) * PAGE_SIZE);
  stop();
  for (const tab of $("#views").children) tab.ariaCurrent = tab.hash === link({ view }) || null;
  $("#matrix").hidden = view !== "cell";
  $("#speakers").hidden = view !== "speaker";
  if (view === "cell") drawMatrix(place);
  $("#about").textContent = about;
  $("#clips").replaceChildren(...shown.map(row));
  $("#pages").hidden = !own.length;
  $("#pages span").textContent =
    `${number(page * PAGE_SIZE + 1)} to ${number(page * PAGE_SIZE + shown.length)} of ${number(own.length)}`;
  for (const [button, target] of [[$("#previous"), page - 1], [$("#next"), page + 1]]) {
    button.disabled = target < 0 || target > last;
    button.onclick = () => {
      location.hash = link({ ...place, page: target });
      $("#views").scrollIntoView();
    };
  }
}

for (const { name, own, errors } of speakers) {
  $("#speakers select").add(new Option(`${name || "(not named)"}: ${errors} of ${own.length} wrong`, name));
}
$("#speakers select").onchange = ({ target }) => (location.hash = link({ view: "speaker", speaker: target.value }));
player.onended = stop;
addEventListener("hashchange", show);
countCorrections();
show();
