// The demo's controller. page.py and widgets.py call what it exports.
import { changesOf, Components, listenForResets, propertiesOf, SLIDERS, withinLimits } from "./controls.js";
import { showText } from "./dom.js";
import { isKeyed } from "./edit.js";
import { showFiles, showRenders } from "./files.js";
import { Link } from "./link.js";
import { Picture } from "./picture.js";
import { Recorder } from "./recorder.js";
import { listenForShortcuts } from "./shortcuts.js";
import { Timeline } from "./timeline.js";
import { inPageWords } from "./wording.js";

export { TAB } from "./server.js";

const WIDGETS = ["stage", "timeline", "files", "lens", "rendered"];
const DOWN = "The demo is not answering. Your last change is sent as soon as it does.";

const widgets = {};
const message = { problem: "", waiting: "" };
let link, picture, player, timeline, recorder, components;
let overlays = [];
let isDrawDue = false;
let shownLens = null;

const part = (widget, selector) => widgets[widget].element.querySelector(selector);
const values = () => link.edit.valuesAt(player.time);
const hasClip = () => Boolean(link.screen.shown?.is_readable && !link.screen.shown.is_still);
// Rounded down, so that a time in a settings file is short and still no later than its frame.
const written = (time) => Math.floor(1e5 * time + 1e-3) / 1e5;

export function mount(name, element, trigger) {
  widgets[name] = { element, trigger };
  if (!link && WIDGETS.every((each) => widgets[each])) start();
}

export const updates = (names) => components.updates(names);

export function act(name, value) {
  if (!link) return;
  message.problem = "";
  if (name in ACTIONS) ACTIONS[name](value);
  else if (name in EDITS) edited(() => EDITS[name](link.edit, value));
  else setByControl(name, withinLimits(name, value));
  redraw();
}

// These change the settings, and can be undone.
const EDITS = {
  undo: (edit) => edit.undo(),
  redo: (edit) => edit.redo(),
  loaded: (edit, settings) => edit.replace(settings),
  lens: (_, text) => change({ lens: text.trim() || "auto" }),
  centre: () => change({ aim: [0, 0, 0] }),
  aim: (_, aim) => change({ aim: [...aim, values().aim[2]] }, "aim"),
  picked: (_, place) => {
    picture.isPicking = false;
    change({ follow: true, follow_at: [written(player.time), ...place.map((share) => Number(share.toFixed(3)))] });
  },
  "mark-in": ({ settings }) => change({ start: written(player.time) || null, ...(settings.end <= player.time + 1e-4 && { end: null }) }),
  "mark-out": ({ settings }) => {
    const end = player.timeAfter(player.time);
    change({ end: end < player.duration ? written(end) : null, ...(settings.start >= written(end) && { start: null }) });
  },
  clear: () => change({ start: null, end: null }),
  choose: (edit) => {
    edit.scope = { start: edit.settings.start ?? 0, end: edit.settings.end };
    change({ start: null, end: null });
  },
  reset: (edit) => edit.resetScope(),
  "add-key": (edit) => {
    player.pause();
    edit.addKey(written(player.time));
  },
  "delete-key": (edit) => !player.isPlaying && edit.keyAt(player.time) && edit.deleteKey(edit.keyAt(player.time).time),
  "move-key": (edit, [from, to]) => {
    ACTIONS["go-to-key"](to);
    edit.moveKey(from, written(player.time));
  },
};

const ACTIONS = {
  play: () => player.toggle(),
  seek: (time) => player.seek(time),
  step: (frames) => player.step(frames),
  sound: (isOn) => (player.muted = !isOn),
  compare: (isOn) => (picture.isComparing = isOn),
  overlays: (names) => (overlays = names),
  "go-to-key": (time) => {
    player.pause();
    player.seek(time);
  },
  "next-shot": (way) => {
    const starts = [0, ...(picture.plan?.shots.map((shot) => shot.start) ?? [])];
    player.seek(way > 0 ? (starts.find((start) => start > player.time + 0.001) ?? Infinity) : (starts.findLast((start) => start < player.time - 0.001) ?? 0));
  },
  select: ({ start = 0, end }) => {
    const { edit } = link;
    const isWhole = !start && end == null;
    edit.scope = isWhole || (edit.scope?.start === start && edit.scope.end == end) ? null : { start, end: end ?? undefined };
    if (player.time < start - 0.001 || player.time >= (end ?? Infinity) - 0.001) player.seek(start);
  },
  whole: () => (picture.isPicking ? (picture.isPicking = false) : (link.edit.scope = null)),
  pick: () => {
    player.pause();
    picture.isPicking = !picture.isPicking;
    widgets.stage.element.scrollIntoView({ block: "nearest" });
  },
  show: (id) => link.show(id),
  added: (id) => id && link.show(id),
  remove: (id) => link.send(`files/${id}/remove`),
  example_clip: () => addExample("clip"),
  example_photo: () => addExample("photo"),
  webcam: () => recorder.open().catch((error) => refuse(`The webcam could not be opened: ${error.message}`)),
  load: (file) => link.send(`files/${link.screen.shown.id}/load`, file, (settings) => act("loaded", settings)),
  render: () => link.screen.shown && link.send("render", { file: link.screen.shown.id }),
  render_all: () => link.send("render"),
  cancel: () => link.send("cancel"),
};

function start() {
  picture = new Picture(widgets.stage.element, {
    onAim: (aim) => act("aim", aim),
    onPick: (...place) => act("picked", place),
    onChange: redraw,
  });
  player = picture.player;
  timeline = new Timeline(widgets.timeline.element, act);
  recorder = new Recorder(widgets.files.element, upload);
  components = new Components(() => widgets.stage.trigger("change"));
  link = new Link(redraw, refuse);
  listenForResets(act);
  listenForShortcuts(act, hasClip);
  part("lens", "input").addEventListener("change", ({ target }) => act("lens", target.value));
  part("lens", "input").addEventListener("keydown", ({ key, target }) => key === "Enter" && act("lens", target.value));
  part("files", ".for-all input").checked = JSON.parse(sessionStorage.forAll ?? Boolean(document.querySelector("#upload")));
  part("files", ".for-all input").addEventListener("change", ({ target }) => (sessionStorage.forAll = target.checked));
  const chooser = part("rendered", "input[type=file]");
  part("rendered", ".load").addEventListener("click", () => chooser.click());
  chooser.addEventListener("change", () => {
    if (chooser.files.length) act("load", chooser.files[0]);
    chooser.value = "";
  });
}

function edited(alter) {
  const before = link.edit.settings;
  alter();
  if (link.edit.settings !== before) link.save(part("files", ".for-all input").checked);
}

function change(changes, gesture = null) {
  const setsKey = link.edit.keys.length && !link.edit.scope && Object.keys(changes).some(isKeyed);
  if (setsKey) player.pause(); // or a drag would leave a key on every frame
  link.edit.change(changes, written(player.time), gesture);
}

function setByControl(name, value) {
  if (value === undefined) return;
  const changes = changesOf(name, value, values());
  components.note(name, value);
  const isNew = Object.entries(changes).some(([key, each]) => JSON.stringify(each) !== JSON.stringify(values()[key]));
  if (isNew) edited(() => change(changes, name in SLIDERS ? name : null));
}

function addExample(name) {
  message.waiting = "Making the example…";
  link.send(`examples/${name}`, {}, (id) => {
    message.waiting = "";
    link.show(id);
  });
}

// A recording goes through Gradio's box, like any other file.
function upload(file) {
  const transfer = new DataTransfer();
  transfer.items.add(file);
  const input = document.querySelector("#upload input[type=file]");
  input.files = transfer.files;
  input.dispatchEvent(new Event("change", { bubbles: true }));
}

function refuse(problem) {
  Object.assign(message, { problem, waiting: "" });
  redraw();
}

function redraw() {
  if (isDrawDue) return;
  isDrawDue = true;
  queueMicrotask(() => {
    isDrawDue = false;
    draw();
  });
}

function draw() {
  const { screen, edit } = link;
  const now = values();
  player.loop = [edit.settings.start ?? 0, edit.settings.end ?? Infinity];
  picture.show(screen, now, overlays, link.isDown ? { problem: DOWN } : message);
  timeline.show(screen.shown, picture.plan, edit, player, picture.notes(screen.shown, now));
  const isRefused = Boolean(screen.shown?.problem || picture.problem);
  showFiles(widgets.files.element, screen, act);
  showRenders(widgets.rendered.element, screen, !isRefused);
  showText(part("lens", "#found"), inPageWords(screen.shown?.lens ?? ""));
  if (now.lens !== shownLens) part("lens", "input").value = (shownLens = now.lens) === "auto" ? "" : now.lens;
  // The server measures an aim's magnification only for the whole clip's aim.
  const aimZoom = edit.keys.length || edit.scope ? 1 : picture.view?.aim_zoom;
  // While it plays, the controls stay still, so that keys do not move them at every frame.
  const shown = player.isPlaying && edit.keys.length ? edit.valuesAt(edit.settings.start ?? 0) : now;
  components.want(propertiesOf(shown, screen, { aimZoom, isRefused, canPick: hasClip() && player.hasPicture }));
}
