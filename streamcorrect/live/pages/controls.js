// The program holds the settings. The page asks for changes, and shows only what it is told is in effect.
import { element, fill, form, read } from "./form.js";
import { Stage } from "./stage.js";
import { inPageWords } from "./wording.js";

const POLL = 500; // milliseconds
const PATIENCE = 5000;
const PLAIN_VIEW = { aim: null, zoom: 1, follow: false };

const stage = new Stage(element("stage"), (aim) => send({ aim: [...aim, state?.settings.aim?.[2] ?? 0] }));
let state = null; // null while the program is stopped
let waiting = {};
let sent = null; // the changes on their way
let answers = 0;
let editing = null; // the name of a control that is being typed in or slid

function show(next) {
  if (JSON.stringify(next.settings) !== JSON.stringify(state?.settings)) element("problem").textContent = "";
  state = next;
  const { settings, angles } = state;
  showReadings(state.status, [state.fps.toFixed(1), `${state.delay_ms} ms`, state.dropped], state.lens, state.sinks);
  element("source").textContent = state.source;
  fill(state, (name) => name === editing || name in waiting || name in (sent ?? {}));
  stage.view = angles && settings.frame === "crop" ? { aim: settings.aim ?? [0, 0], ...angles } : null;
}

// Nothing is kept for a program that may start again with other settings.
function showStopped() {
  waiting = {};
  editing = null;
  if (state) fill(state, () => false);
  state = stage.view = null;
  element("problem").textContent = "";
  showReadings("stopped", ["–", "–", "–"], "", []);
}

function showReadings(status, figures, lens, sinks) {
  if (element("status").textContent !== status) element("status").textContent = status; // or it is read out again
  element("status").classList.toggle("good", status === "live");
  ["fps", "delay", "dropped"].forEach((id, index) => (element(id).textContent = figures[index]));
  element("found").textContent = inPageWords(lens);
  const line = ({ name, status }) => Object.assign(document.createElement("li"), { textContent: `${name}: ${status}` });
  element("sinks").replaceChildren(...sinks.map(line));
  element("everything").disabled = element("snapshot").inert = !state;
  document.body.classList.toggle("stopped", !state);
}

// One request at a time; changes made meanwhile go together in the next.
async function send(changes) {
  if (!state) return;
  Object.assign(waiting, changes);
  if (sent) return;
  while (Object.keys(waiting).length) {
    [sent, waiting] = [waiting, {}];
    try {
      const response = await fetch("settings", { method: "POST", body: JSON.stringify(sent) });
      const answer = await (response.ok ? response.json() : response.text());
      sent = null;
      answers += 1;
      if (response.ok || state) show(response.ok ? answer : state);
      element("problem").textContent = response.ok ? "" : inPageWords(answer);
    } catch {
      sent = null;
      showStopped();
    }
  }
}

async function poll() {
  const answersBefore = answers;
  try {
    const next = await (await fetch("state", { signal: AbortSignal.timeout(PATIENCE) })).json();
    if (answers === answersBefore) show(next); // or it may be older than what is shown
  } catch {
    showStopped();
  }
  setTimeout(poll, POLL);
}

form.addEventListener("submit", (event) => event.preventDefault());
form.addEventListener("input", ({ target }) => {
  if (target.type === "text" || target.type === "range") editing = target.name;
  if (target.type === "range") send({ [target.name]: read(target) });
});
form.addEventListener("change", ({ target }) => {
  if (!target.name) return;
  editing = null;
  const leavesCrop = target.name === "frame" && target.value !== "crop";
  send({ [target.name]: read(target), ...(leavesCrop && PLAIN_VIEW) });
});
// An edit that ends where it began fires no change.
form.addEventListener("focusout", () => (editing = null));
form.addEventListener("pointerup", ({ target }) => target.type === "range" && (editing = null));
element("centre").addEventListener("click", () => send({ aim: null }));
element("compare").addEventListener("change", ({ target }) => {
  stage.comparing = target.checked;
  localStorage.setItem("comparing", target.checked);
});
element("clean").textContent = element("clean").href;
fetch("lenses")
  .then((response) => response.json())
  .then((names) => element("lenses").append(...names.map((name) => new Option(name))));
stage.comparing = element("compare").checked = localStorage.getItem("comparing") !== "false";
poll();
