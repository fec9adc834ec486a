// Between the settings and Gradio's components, which controls.py and page.py name.
import { zoomWithAim } from "./wording.js";

const PLAIN = ["people", "frame", "strength", "stabilise", "smoothness", "horizon", "zoom"];
export const SLIDERS = { strength: 1, smoothness: 1, zoom: 1, yaw: 0, pitch: 0 }; // with their defaults

// A slider's reset button fires only `release`. So does leaving its box, which is no change and must set no key.
export function listenForResets(act) {
  addEventListener("click", ({ target }) => {
    const slider = target.closest?.(".reset-button")?.closest("[id^=slider-]");
    const name = slider?.id.replace("slider-", "");
    if (slider) act(name, SLIDERS[name]);
  });
}

// A typed number counts as what its box will hold once it is left, and an empty box as nothing.
export function withinLimits(name, value) {
  if (!(name in SLIDERS)) return value;
  const { min, max } = document.querySelector(`#slider-${name} input[type=range]`) ?? {};
  return typeof value === "number" && min ? Math.min(Math.max(value, min), max) : undefined;
}

// The settings that a control's new value means.
export function changesOf(name, value, { aim }) {
  if (name === "yaw") return { aim: [value, aim[1], aim[2]] };
  if (name === "pitch") return { aim: [aim[0], value, aim[2]] };
  if (name === "size") return { size: value || null };
  if (name === "follow") return { follow: value, follow_at: null };
  return { [name]: value };
}

// The properties that each component should have.
export function propertiesOf(values, screen, { aimZoom, canPick, isRefused }) {
  const [file, isCrop] = [screen.files.find(({ id }) => id === screen.shown?.id), values.frame === "crop"];
  const isDue = (each) => !each.is_rendering && !each.is_up_to_date;
  const command = isRefused ? "" : (screen.shown?.command ?? "");
  const properties = Object.fromEntries(PLAIN.map((name) => [name, { value: values[name] }]));
  return {
    ...properties,
    smoothness: { value: values.smoothness, visible: values.stabilise !== "off" },
    size: { value: values.size ?? "" },
    zoom: { value: values.zoom, visible: isCrop, label: aimZoom > 1 ? `Zoom: ${zoomWithAim(values.zoom, aimZoom)}` : "Zoom" },
    yaw: { value: values.aim[0], visible: isCrop },
    pitch: { value: values.aim[1], visible: isCrop },
    follow: { value: values.follow || Boolean(values.follow_at), visible: isCrop },
    centre: { visible: isCrop },
    pick: { visible: isCrop, interactive: canPick },
    render: { interactive: Boolean(command) && isDue(file) },
    render_all: { visible: screen.files.length > 1, value: `Render all ${screen.files.length}`, interactive: screen.files.some(isDue) },
    cancel: { interactive: screen.is_rendering },
    command: { value: command },
  };
}

// Sends Gradio only what differs from what it has, so that a slider is never pulled from under the hand.
export class Components {
  #wanted = {};
  #held = {};

  constructor(onStale) {
    this.onStale = onStale;
  }

  want(properties) {
    this.#wanted = properties;
    if (Object.keys(properties).some((name) => this.#differences(name).length)) this.onStale();
  }

  note(name, value) {
    this.#held[name] = { ...this.#held[name], value };
  }

  updates(names) {
    return names.map((name) => {
      const changed = Object.fromEntries(this.#differences(name));
      this.#held[name] = { ...this.#held[name], ...changed };
      return { __type__: "update", ...changed };
    });
  }

  #differences(name) {
    const differs = ([key, value]) => JSON.stringify(value) !== JSON.stringify(this.#held[name]?.[key]);
    return Object.entries(this.#wanted[name] ?? {}).filter(differs);
  }
}
