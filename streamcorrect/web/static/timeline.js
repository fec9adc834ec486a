// The transport and the tracks under the picture. It only draws, and passes on what the visitor does.
import { clock, fill, make, showLines, showText } from "./dom.js";
import { inPageWords } from "./wording.js";

const SLACK = 3; // pixels that a click on a key may wander
const BUTTONS = ["play", "mark-in", "mark-out", "add-key", "delete-key", "undo", "redo", "reset", "whole", "choose", "clear"];

const percent = (share) => `${(100 * share).toFixed(3)}%`;
const isSameSpan = (one, other) => Boolean(other) && (one.start ?? 0) === (other.start ?? 0) && one.end == other.end;

export class Timeline {
  #part;
  #act;
  #duration = 1;

  constructor(element, act) {
    this.#part = (selector) => element.querySelector(selector);
    this.#act = act;
    for (const name of BUTTONS) this.#part(`button.${name}`).addEventListener("click", () => act(name));
    for (const name of ["sound", "compare"]) this.#part(`.${name}`).addEventListener("change", ({ target }) => act(name, target.checked));
    this.#part(".scrubber").addEventListener("input", ({ target }) => act("seek", Number(target.value)));
    for (const track of element.querySelectorAll(".track")) {
      track.addEventListener("click", (event) => !event.target.closest("button") && act("seek", this.#timeAt(event)));
    }
  }

  show(file, plan, edit, player, notes) {
    const isClip = Boolean(file?.is_readable && !file.is_still);
    this.#duration = player.duration;
    this.#part(".bar").hidden = !file?.is_readable;
    this.#part(".bar").classList.toggle("of-a-photo", !isClip);
    this.#part(".tracks").hidden = !isClip;
    this.#part(".undo").disabled = !edit.canUndo;
    this.#part(".redo").disabled = !edit.canRedo;
    this.#part(".play").disabled = !player.hasPicture && !player.isPlaying;
    this.#part(".delete-key").hidden = player.isPlaying || !edit.keyAt(player.time);
    this.#part(".add-key").hidden = !this.#part(".delete-key").hidden;
    showText(this.#part(".play"), player.isPlaying ? "Pause" : "Play");
    showText(this.#part(".clock"), `${clock(player.time)} / ${clock(this.#duration)}`);
    Object.assign(this.#part(".scrubber"), { max: this.#duration, value: player.time, ariaValueText: clock(player.time) });
    this.#part(".playhead").style.left = percent(player.time / this.#duration);
    this.#showTracks(plan, edit, player.time);
    this.#showBanners(edit);
    showLines(this.#part("#shot"), isClip && plan ? this.#findings(plan, player.time) : []);
    const heldBack = plan?.shots.flatMap((shot) => shot.held_back) ?? [];
    showLines(this.#part("#notes"), notes.filter((note) => !heldBack.some((reason) => note.includes(reason))));
  }

  #showTracks(plan, edit, time) {
    const track = (name, data, build) => {
      const element = this.#part(`.${name}`);
      element.hidden = element.previousElementSibling.hidden = !data.length;
      fill(element, [data, this.#duration], () => data.map(build));
    };
    const shots = plan?.shots ?? [];
    const describe = (shot, index) => `Shot ${index + 1}: ${inPageWords(shot.lens)}`;
    track("shots", shots.map(({ start, end, lens }) => ({ start, end, lens })), (shot, index) => this.#span(shot, describe(shot, index)));
    track("ranges", edit.ranges, ({ start, end, ...overrides }) => this.#span({ start, end }, Object.keys(overrides).join(", ")));
    track("held", shots.filter((shot) => shot.held_back.length), (shot) => this.#placed(make("span", {}, inPageWords(shot.held_back[0])), shot));
    track("keys", edit.keys.map((key) => key.time), (at) => this.#key(at));
    const bar = (share) => make("i", { style: `height: ${percent(share)}` });
    track("people", plan?.people.map(Number) ?? [], bar);
    track("crop", plan?.kept.map((kept) => 1 - kept) ?? [], bar);
    for (const [name, spans] of [["shots", shots], ["ranges", edit.ranges]]) {
      spans.forEach((span, index) => (this.#part(`.${name}`).children[index].ariaPressed = isSameSpan(span, edit.scope)));
    }
    edit.keys.forEach((key, index) => (this.#part(".keys").children[index].ariaPressed = key === edit.keyAt(time)));
    if (!plan) return;
    const seen = plan.people.filter(Boolean).length / plan.people.length;
    this.#part(".people").ariaLabel = `People are seen in ${Math.round(100 * seen)}% of the clip`;
    this.#part(".crop").ariaLabel = `At most ${Math.round(100 * (1 - Math.min(...plan.kept)))}% of the view is cropped`;
  }

  #showBanners({ scope, settings }) {
    const words = ({ start, end }) => `${clock(start ?? 0)} to ${clock(end ?? this.#duration)}`;
    this.#part(".scope").hidden = !scope;
    if (scope) showText(this.#part(".scope span"), `Changes now apply only from ${words(scope)}, except Size.`);
    this.#part(".trim").hidden = !settings.start && !settings.end;
    showText(this.#part(".trim span"), `Only ${words(settings)} will be rendered.`);
    this.#part(".head").style.width = percent((settings.start ?? 0) / this.#duration);
    this.#part(".tail").style.width = percent(Math.max(1 - (settings.end ?? Infinity) / this.#duration, 0));
  }

  #findings({ shots, kept }, time) {
    const index = Math.max(shots.findLastIndex((shot) => shot.start <= time + 0.001), 0);
    const { done, evidence, held_back } = shots[index];
    const share = kept[Math.min(Math.round((time / this.#duration) * kept.length), kept.length - 1)];
    return [
      `Shot ${index + 1} of ${shots.length}: ${done.join(", ") || "its geometry is left alone"}. It keeps ${Math.round(100 * share)}% of the view here.`,
      `Evidence: ${evidence.join("; ")}`,
      ...held_back.map((reason) => `Held back: ${reason}`),
    ];
  }

  #timeAt({ clientX }) {
    const box = this.#part(".scrubber").getBoundingClientRect();
    return Math.min(Math.max((clientX - box.left) / box.width, 0), 1) * this.#duration;
  }

  #placed(element, { start = 0, end }) {
    element.title = element.textContent;
    element.style.left = percent(start / this.#duration);
    element.style.width = percent((Math.min(end ?? Infinity, this.#duration) - start) / this.#duration);
    return element;
  }

  #span({ start, end }, label) {
    return this.#placed(make("button", { onclick: () => this.#act("select", { start, end }) }, label), { start, end });
  }

  #key(time) {
    const key = make("button", { ariaLabel: `Key at ${clock(time)}`, title: "Drag to move it" });
    key.style.left = percent(time / this.#duration);
    let [down, hasMoved] = [null, false];
    key.onpointerdown = (event) => {
      [down, hasMoved] = [event, false];
      key.setPointerCapture(event.pointerId);
    };
    key.onpointermove = (event) => {
      hasMoved ||= down && Math.abs(event.clientX - down.clientX) > SLACK;
      if (down && hasMoved) key.style.left = percent(this.#timeAt(event) / this.#duration);
    };
    key.onlostpointercapture = () => {
      down = null;
      key.style.left = percent(time / this.#duration);
    };
    key.onpointerup = (event) => down && hasMoved && this.#act("move-key", [time, this.#timeAt(event)]);
    key.onclick = () => !hasMoved && this.#act("go-to-key", time);
    return key;
  }
}
