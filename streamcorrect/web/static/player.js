// Plays a clip's small copy, and draws each frame through its own mesh. Until the copy is made, it plays the source.
import { Meshes } from "./meshes.js";
import { Warp } from "./warp.js";

const NOMINAL_FRAME = 1 / 30; // seconds, until the frames' times are known
const EARLY = 0.001; // seconds by which a browser may round a frame's time down

export class Player {
  time = 0;
  plan = null; // the last that arrived, as playback.py describes it
  loop = [0, Infinity];
  #video;
  #canvas;
  #warp;
  #onChange;
  #times = null;
  #lastTime = 0;
  #meshes = null;
  #frame = 0; // the one that the video element holds
  #split = 0;
  #wantsToPlay = false;

  constructor(video, canvas, onChange) {
    [this.#video, this.#canvas, this.#onChange] = [video, canvas, onChange];
    this.#warp = video.requestVideoFrameCallback ? Warp.on(canvas) : null;
    canvas.addEventListener("webglcontextlost", () => {
      this.#warp = null;
      onChange();
    });
    for (const kind of ["seeked", "loadeddata"]) video.addEventListener(kind, () => this.#present(video.currentTime));
    for (const kind of ["play", "pause", "error", "loadeddata"]) video.addEventListener(kind, onChange);
    video.addEventListener("ended", () => this.#wantsToPlay && this.#restart());
    const onFrame = (_, { mediaTime }) => {
      video.requestVideoFrameCallback(onFrame);
      this.#present(mediaTime);
    };
    if (video.requestVideoFrameCallback) video.requestVideoFrameCallback(onFrame);
    else video.addEventListener("timeupdate", () => this.#present(video.currentTime));
  }

  get isPlaying() {
    return this.#wantsToPlay;
  }

  get hasPicture() {
    return this.#video.videoWidth > 0;
  }

  get isWarping() {
    return Boolean(this.#warp && this.#meshes);
  }

  get hasWebGL() {
    return Boolean(this.#warp);
  }

  get duration() {
    const times = this.#times;
    return times?.length > 1 ? 2 * times.at(-1) - times.at(-2) : this.#lastTime + NOMINAL_FRAME;
  }

  set split(share) {
    this.#split = share;
    this.#draw();
  }

  set muted(isMuted) {
    this.#video.muted = isMuted;
  }

  close() {
    this.#wantsToPlay = false;
    this.plan = this.#meshes = this.#times = null;
    this.time = 0;
    this.#video.removeAttribute("src");
    this.#video.load();
  }

  // The playhead stays where it is, so that the copy takes over from the source unnoticed.
  open(address, lastTime, times = null) {
    [this.#times, this.#lastTime] = [times, lastTime];
    this.#video.src = address;
    this.seek(this.time);
    if (this.#wantsToPlay) this.play();
  }

  // The last plan stays on screen until this one can draw the frame that is shown.
  async use(path, plan, isStillWanted) {
    const meshes = new Meshes(path, plan, this.#times.length);
    await meshes.load(this.#frameAt(this.time));
    if (this.isPlaying) await meshes.load(this.#frameAt(this.time + 0.25));
    if (!isStillWanted()) return;
    [this.plan, this.#meshes] = [plan, meshes];
    this.#warp?.lay(plan.size, plan.nodes);
    this.#canvas.removeAttribute("data-frame");
    this.#draw();
  }

  dropPlan() {
    this.#meshes = null;
  }

  play() {
    this.#wantsToPlay = true;
    if (this.time < this.loop[0] - EARLY || this.timeAfter(this.time) >= Math.min(this.loop[1], this.duration) - EARLY) this.seek(this.loop[0]);
    this.#video.play().catch((error) => error.name !== "AbortError" && this.pause());
  }

  pause() {
    if (!this.#wantsToPlay) return;
    this.#wantsToPlay = false;
    this.#video.pause();
    this.seek(this.time);
  }

  toggle() {
    if (this.isPlaying) this.pause();
    else this.play();
  }

  seek(time) {
    this.time = this.snapped(time);
    this.#video.currentTime = this.time + (this.timeAfter(this.time) - this.time) / 4; // safely inside that frame
    this.#onChange();
  }

  step(frames) {
    this.pause();
    const times = this.#times;
    const index = times && Math.min(Math.max(this.#frameAt(this.time) + frames, 0), times.length - 1);
    this.seek(times ? times[index] : this.time + frames * NOMINAL_FRAME);
  }

  // The time of the frame that is shown then.
  snapped(time) {
    return this.#times ? this.#times[this.#frameAt(time)] : Math.min(Math.max(time, 0), this.#lastTime);
  }

  // When the frame that is shown then ends.
  timeAfter(time) {
    return this.#times ? (this.#times[this.#frameAt(time) + 1] ?? this.duration) : time + NOMINAL_FRAME;
  }

  #frameAt(time) {
    let [low, high] = [0, this.#times.length - 1];
    while (low < high) {
      const middle = Math.ceil((low + high) / 2);
      if (this.#times[middle] <= time + EARLY) low = middle;
      else high = middle - 1;
    }
    return low;
  }

  #restart() {
    this.seek(this.loop[0]);
    this.#video.play().catch(() => {});
  }

  #present(time) {
    if (this.#video.seeking) return;
    if (this.#times) this.#frame = this.#frameAt(this.isPlaying ? time : this.time);
    this.#draw();
    if (!this.isPlaying) return;
    this.time = this.snapped(time);
    if (this.time >= this.loop[1] - EARLY) this.#restart();
    this.#onChange();
  }

  // A frame is never drawn through another's mesh. If its own has not arrived, the last picture stays.
  #draw() {
    const [meshes, frame, video] = [this.#meshes, this.#frame, this.#video];
    if (!this.isWarping || video.seeking || video.readyState < video.HAVE_CURRENT_DATA) return;
    if (!meshes.of(frame)) return void meshes.load(frame).then(() => !this.isPlaying && this.#draw(), () => {});
    this.#warp.draw(video, meshes.of(frame), this.#split);
    Object.assign(this.#canvas.dataset, { frame, plan: meshes.plan.name });
    meshes.prefetch(frame, ...this.loop.map((time) => this.#frameAt(time)));
  }
}
