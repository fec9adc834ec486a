const element = (id) => document.getElementById(id);
const form = element("controls");
let filled = false;
let accepted = {};
let waiting = {};
let sending = false;

function fill(name, value) {
  const control = form.elements[name];
  control[control.type === "checkbox" ? "checked" : "value"] = value ?? "";
}

function read(control) {
  if (control.name === "aim") return control.value.trim() || null;
  return control.type === "checkbox" ? control.checked : control.value;
}

function show(state) {
  element("source").textContent = state.source;
  element("status").textContent = state.status;
  element("status").classList.toggle("good", state.status === "live");
  element("found").textContent = state.lens;
  element("fps").textContent = state.fps.toFixed(1);
  element("delay").textContent = `${state.delay_ms} ms`;
  element("dropped").textContent = state.dropped;
  element("sinks").replaceChildren(
    ...state.sinks.map(({ name, status }) => Object.assign(document.createElement("li"), { textContent: `${name}: ${status}` })),
  );
  accepted = state.settings;
  if (!filled) {
    for (const [name, value] of Object.entries(state.settings)) fill(name, value);
    filled = true;
  }
  element("percent").textContent = `${Math.round(100 * form.elements.strength.value)}%`;
}

// One request at a time; changes made meanwhile go together in the next.
async function send(changes) {
  Object.assign(waiting, changes);
  if (sending) return;
  sending = true;
  try {
    while (Object.keys(waiting).length) {
      const sent = waiting;
      waiting = {};
      const response = await fetch("settings", { method: "POST", body: JSON.stringify(sent) });
      element("problem").textContent = response.ok ? "" : await response.text();
      if (response.ok) show(await response.json());
      else for (const name in sent) if (!(name in waiting)) fill(name, accepted[name]);
    }
  } finally {
    sending = false;
  }
}

async function poll() {
  try {
    show(await (await fetch("state")).json());
  } catch {
    element("status").textContent = "stopped";
    element("status").classList.remove("good");
    filled = false;
  }
  setTimeout(poll, 500);
}

function placeDivider() {
  const on = element("compare").checked;
  element("split").disabled = !on;
  element("stage").classList.toggle("comparing", on);
  element("stage").style.setProperty("--split", `${100 * element("split").value}%`);
}

form.addEventListener("submit", (event) => event.preventDefault());
form.addEventListener("change", ({ target }) => target.name && send({ [target.name]: read(target) }));
form.elements.strength.addEventListener("input", ({ target }) => send({ strength: target.value }));
element("compare").addEventListener("change", placeDivider);
element("split").addEventListener("input", placeDivider);
element("clean").textContent = element("clean").href;
fetch("lenses")
  .then((response) => response.json())
  .then((names) => element("lenses").append(...names.map((name) => new Option(name))));
placeDivider();
poll();
