// The stage of the demo. It shows the player's canvas, the untouched video, or one frame that the server rendered.
import { showText } from "./dom.js";
import { Player } from "./player.js";
import { address, get, Refusal } from "./server.js";
import { Stage } from "./stage.js";
import { inPageWords } from "./wording.js";

const PICKING = "Click the person to follow, or press Escape.";
const ONE_FRAME = "This frame is planned alone, so stabilising shows only in playback and in the render";
const NO_WEBGL = "This browser has no WebGL, so it plays the original, and corrects a frame when paused";

// Runs one request at a time, and then only the newest that has been wanted since.
class Latest {
  key = null;
  #next = null;
  isBusy = false;

  constructor(onDone) {
    this.onDone = onDone;
  }

  async want(key, work) {
    if (key === this.key) return;
    [this.key, this.#next] = [key, work];
    if (this.isBusy) return;
    this.isBusy = true;
    while (this.#next) {
      const [now, started] = [this.#next, this.key];
      this.#next = null;
      await now(() => this.key === started).catch(() => this.key === started && setTimeout(() => (this.key = null), 1000));
    }
    this.isBusy = false;
    this.onDone();
  }
}

export class Picture {
  isPicking = false;
  isComparing = true;
  #part;
  #stage;
  #fileId = null;
  #still = {};
  #planProblem = null;
  #shows = "still";
  #videos;
  #plans;
  #stills;
  #opened = null;
  #onChange;

  constructor(element, { onAim, onPick, onChange }) {
    this.#part = (selector) => element.querySelector(selector);
    this.#onChange = onChange;
    [this.#videos, this.#plans, this.#stills] = [0, 1, 2].map(() => new Latest(onChange));
    this.player = new Player(this.#part("video"), this.#part("canvas"), onChange);
    this.#stage = new Stage(this.#part(".stage"), onAim, (share) => (this.player.split = share));
    for (const image of element.querySelectorAll("img")) image.addEventListener("load", onChange);
    this.#part(".stage").addEventListener("click", ({ clientX, clientY, currentTarget }) => {
      const box = currentTarget.getBoundingClientRect();
      if (this.isPicking) onPick((clientX - box.left) / box.width, (clientY - box.top) / box.height);
    });
  }

  get plan() {
    return this.player.plan;
  }

  get problem() {
    return this.#planProblem ?? (this.#shows === "still" ? this.#still.problem : null);
  }

  get view() {
    return this.#shows === "canvas" ? this.plan.view : this.#shows === "still" ? this.#still.view : null;
  }

  // `screen` is as screen.py gives it, and `values` are the settings that the controls show.
  show(screen, values, overlays, message) {
    const file = screen.shown;
    if ((file?.id ?? null) !== this.#fileId) this.#forget(file?.id ?? null);
    if (file?.is_readable) this.#fetch(file, screen.settings, overlays);
    this.#shows = this.#layerFor(file, overlays);
    const frame = this.#part(".stage");
    const shape = this.#shape();
    frame.hidden = !shape;
    frame.dataset.shows = this.#shows;
    frame.classList.toggle("picking", this.isPicking);
    if (shape) frame.style.setProperty("--shape", shape);
    for (const side of ["before", "after"]) this.#part(`.${side}`).hidden = this.#shows !== "still" || !this.#still[side];

    const view = values.frame === "crop" && this.view;
    this.#stage.view = view ? { ...view, aim: values.aim, reach: view.reach.map((reach) => reach / values.zoom) } : null;
    this.#stage.comparing = this.isComparing && Boolean(this.view);

    const problem = message.problem || file?.problem || this.problem;
    const isPlanning = this.#plans.isBusy && "Planning…";
    const text = problem || (this.isPicking && PICKING) || message.waiting || file?.waiting || isPlanning || screen.message;
    showText(this.#part(".caption b"), file?.name ?? "");
    showText(this.#part(".caption span"), inPageWords(text));
    this.#part(".caption").classList.toggle("problem", Boolean(problem));
  }

  notes(file, values) {
    if (this.#shows === "canvas") return this.plan.notes;
    const isClip = file?.is_readable && !file.is_still;
    const caveats = !isClip ? [] : !this.player.hasWebGL ? [NO_WEBGL] : values.stabilise !== "off" && this.view ? [ONE_FRAME] : [];
    return [...caveats, ...((this.#shows === "still" && this.#still.notes) || [])];
  }

  #forget(fileId) {
    this.#fileId = fileId;
    this.#planProblem = this.#opened = null;
    this.isPicking = false;
    this.#still = {};
    for (const latest of [this.#videos, this.#plans, this.#stills]) latest.want(null, async () => {});
    this.player.close();
  }

  #wantsStill(file, overlays) {
    const { player } = this;
    if (file.is_still) return true;
    if (player.hasPicture && (player.isPlaying || this.isPicking)) return false;
    return overlays.length > 0 || !player.isWarping;
  }

  #layerFor(file, overlays) {
    if (!file?.is_readable) return "still";
    if (this.#wantsStill(file, overlays) && (this.#still.before || !this.player.hasPicture)) return "still";
    return this.player.isWarping && !this.isPicking ? "canvas" : "video";
  }

  #shape() {
    if (this.#shows === "canvas") return this.plan.size[0] / this.plan.size[1];
    const { videoWidth, videoHeight } = this.#part("video");
    if (this.#shows === "video") return videoWidth / videoHeight;
    const { naturalWidth, naturalHeight } = this.#part(".before");
    return this.#still.before ? naturalWidth / naturalHeight || 16 / 9 : null;
  }

  #fetch(file, settings, overlays) {
    const path = `files/${file.id}`;
    if (!file.is_still) this.#videos.want(`${path}/${file.has_proxy}`, (isWanted) => this.#openVideo(file, path, isWanted));
    if (this.#opened === "proxy") this.#plans.want(file.plan, (isWanted) => this.#openPlan(file, path, isWanted));
    if (!this.#wantsStill(file, overlays)) return;
    const query = new URLSearchParams(overlays.map((name) => ["overlay", name]));
    const frame = `${path}/frame/${this.player.time.toFixed(4)}?${query}`;
    this.#stills.want(JSON.stringify([frame, settings, file.lens]), async () => {
      const still = await get(frame);
      if (file.id !== this.#fileId) return;
      this.#still = still;
      for (const side of ["before", "after"]) if (still[side]) this.#part(`.${side}`).src = still[side];
      this.#onChange();
    });
  }

  async #openVideo(file, path, isWanted) {
    const times = file.has_proxy ? await get(`${path}/times`) : null;
    if (!isWanted()) return;
    this.#opened = times ? "proxy" : "source";
    this.player.open(address(`${path}/${this.#opened}`), file.last_time, times);
  }

  async #openPlan(file, path, isWanted) {
    this.#planProblem = null;
    if (!file.plan) return this.player.dropPlan();
    const isSameFile = () => file.id === this.#fileId;
    try {
      const plan = { ...(await get(`${path}/plans/${file.plan}`)), name: file.plan };
      if (isSameFile()) await this.player.use(`${path}/plans/${file.plan}`, plan, isSameFile);
      this.#onChange();
    } catch (error) {
      if (!(error instanceof Refusal) || error.status === 404) throw error;
      if (!isWanted()) return;
      this.#planProblem = error.message;
      this.player.dropPlan();
    }
  }
}
