// The picture on both pages: a divider between before and after, and a view that is aimed by dragging.
const EDGE = 8; // degrees short of the lens's edge at which a drag stops, so that there is still a view
const SLACK = 4; // pixels that a tap may wander
const SWIPE = 16; // pixels that a finger must go sideways before it aims

const clamp = (value, least, most) => Math.min(Math.max(value, least), most);
const degrees = (tangent) => (Math.atan(tangent) * 180) / Math.PI;

// A finger that sets off up or down is scrolling the page.
function isDrag(down, { clientX, clientY }) {
  const [across, along] = [Math.abs(clientX - down.clientX), Math.abs(clientY - down.clientY)];
  return down.pointerType === "touch" ? across > Math.max(SWIPE, 2 * along) : Math.hypot(across, along) > SLACK;
}

export class Stage {
  #element;
  #split;
  #onAim;
  #onDivide;
  #view = null;

  // `element` holds a .divider and its range input, which is what the keyboard and screen readers use.
  // `onDivide` is told the share of the picture that shows the original.
  constructor(element, onAim, onDivide = () => {}) {
    this.#element = element;
    this.#split = element.querySelector("input[type=range]");
    this.#onAim = onAim;
    this.#onDivide = onDivide;
    this.#split.value = localStorage.getItem("divider") ?? this.#split.value;
    this.#split.addEventListener("input", () => this.#placeDivider());
    element.addEventListener("pointerdown", (event) => event.button === 0 && this.#beginDrag(event));
    this.#placeDivider();
  }

  set comparing(isOn) {
    if (isOn === this.#element.classList.contains("comparing") && isOn !== this.#split.disabled) return;
    this.#split.disabled = !isOn;
    this.#element.classList.toggle("comparing", isOn);
    this.#placeDivider();
  }

  // { aim: [right, up], reach: tangents of half the view, seen: the lens's degrees }, or null if it cannot be aimed.
  set view(view) {
    this.#view = view;
    this.#element.classList.toggle("aimable", Boolean(view));
  }

  #placeDivider() {
    localStorage.setItem("divider", this.#split.value);
    this.#element.style.setProperty("--split", `${100 * this.#split.value}%`);
    this.#split.setAttribute("aria-valuetext", `${Math.round(100 * this.#split.value)}% before`);
    this.#onDivide(this.#split.disabled ? 0 : Number(this.#split.value));
  }

  #beginDrag(down) {
    const aims = this.#view && !down.target.closest(".divider");
    if (!aims && this.#split.disabled) return;
    const drag = new AbortController();
    const follow = aims ? this.#aimer(down, this.#view) : (event) => this.#divideAt(event);
    let hasBegun = false;
    const move = (event) => (hasBegun ||= isDrag(down, event)) && follow(event);
    down.preventDefault();
    if (!aims) this.#split.focus({ preventScroll: true });
    this.#element.setPointerCapture(down.pointerId);
    this.#element.addEventListener("pointermove", move, { signal: drag.signal });
    this.#element.addEventListener("lostpointercapture", () => drag.abort(), { signal: drag.signal });
  }

  #divideAt({ clientX }) {
    const box = this.#element.getBoundingClientRect();
    this.#split.value = (clientX - box.left) / box.width;
    this.#placeDivider();
  }

  // The picture goes with the hand, so the view turns the other way.
  #aimer(down, { aim, reach, seen }) {
    const box = this.#element.getBoundingClientRect();
    return ({ clientX, clientY }) => {
      const shares = [(down.clientX - clientX) / box.width, (clientY - down.clientY) / box.height];
      const turned = shares.map((share, axis) => {
        const furthest = Math.max(seen[axis] / 2 - EDGE, 0);
        const angle = clamp(aim[axis] + degrees(2 * share * reach[axis]), -furthest, furthest);
        return Math.round(2 * angle) / 2;
      });
      this.#onAim(turned);
    };
  }
}
