// The demo's own widgets; see widgets.py.
import { Stage } from "./stage.js";
import { inPageWords } from "./wording.js";

function follow({ element, props, watch }, draw) {
  watch("value", () => draw(props.value));
  draw(props.value);
}

export function showPictures(widget) {
  const part = (selector) => widget.element.querySelector(selector);
  const frame = part(".stage");
  const stage = new Stage(frame, (aim) => {
    frame.dataset.aim = JSON.stringify(aim);
    widget.trigger("input");
  });
  for (const image of frame.querySelectorAll("img")) {
    image.addEventListener("load", () => {
      const shaping = part(".after").hidden ? part(".before") : part(".after");
      if (image === shaping) frame.style.setProperty("--shape", image.naturalWidth / image.naturalHeight);
    });
  }
  follow(widget, (picture) => {
    for (const side of ["before", "after"]) {
      part(`.${side}`).hidden = !picture[side];
      if (picture[side]) part(`.${side}`).src = picture[side];
      else part(`.${side}`).removeAttribute("src");
    }
    frame.hidden = !picture.before;
    stage.comparing = Boolean(picture.after);
    stage.view = picture.view ?? null;
    part(".caption b").textContent = picture.name ?? "";
    part(".caption span").textContent = inPageWords(picture.message ?? "");
    part(".caption").classList.toggle("problem", Boolean(picture.is_problem));
  });
}

export function showLines(widget) {
  const line = (text) => Object.assign(document.createElement("li"), { textContent: inPageWords(text) });
  follow(widget, (lines) => widget.element.querySelector("ul").replaceChildren(...(lines ?? []).map(line)));
}

export function takeText(widget) {
  const input = widget.element.querySelector("input");
  input.addEventListener("change", () => (widget.props.value = input.value));
  follow(widget, (text) => (input.value = text ?? ""));
}

// The original plays in step with its render, whichever is started.
for (const kind of ["play", "pause", "seeked"]) {
  const keepInStep = ({ target }) => {
    const players = [...document.querySelectorAll("#original video, #preview video")];
    if (players.length < 2 || !players.includes(target)) return;
    const other = players.find((player) => player !== target);
    players[0].muted = true;
    if (Math.abs(other.currentTime - target.currentTime) > 0.1) other.currentTime = target.currentTime;
    if (kind === "play") other.play().catch(() => {});
    if (kind === "pause") other.pause();
  };
  document.addEventListener(kind, keepInStep, { capture: true });
}
