// Settings in and out of the controls.
import { zoomWithAim } from "./wording.js";

export const element = (id) => document.getElementById(id);
export const form = element("controls");

const USUAL_ZOOM = Number(form.elements.zoom.max);
const READINGS = {
  strength: (share) => `${Math.round(100 * share)}%`,
  smoothness: (seconds) => `${seconds} s`,
  zoom: (times) => `${times}×`,
};

export function read(control) {
  if (control.type === "checkbox") return control.checked;
  if (control.type === "range") return Number(control.value);
  return control.value.trim() || (control.name === "lens" ? "auto" : null);
}

// Controls that are `held` are left to whoever is changing them.
export function fill({ settings, angles, keeps_size }, held) {
  for (const [name, value] of Object.entries(settings)) if (!held(name)) write(name, value);
  for (const [name, reading] of Object.entries(READINGS)) {
    element(`${name}-reading`).textContent = reading(settings[name]);
    element(name).setAttribute("aria-valuetext", reading(settings[name]));
  }
  if (angles?.aim_zoom > 1) element("zoom-reading").textContent = zoomWithAim(settings.zoom, angles.aim_zoom);
  const canAim = settings.frame === "crop";
  element("view").disabled = !canAim;
  element("view-hint").textContent = canAim
    ? "Drag the picture, or type degrees right and up."
    : "Zoom, Aim and Follow people need Framing “Crop”.";
  element("calm").hidden = settings.stabilise === "off";
  element("teacher").hidden &&= settings.people !== "teacher";
  element("size").disabled = keeps_size;
  element("size-kept").hidden = !keeps_size;
}

// The command line can set values that the controls do not offer; they are made room for.
function write(name, value) {
  const control = form.elements[name];
  let text = String(value ?? "");
  if (name === "aim" && value) text = (value[2] ? value : value.slice(0, 2)).join(",");
  if (name === "size" && Array.isArray(value)) text = value.join("x");
  if (name === "size" && ![...control.options].some((option) => option.value === text)) control.add(new Option(text));
  if (name === "zoom") control.max = Math.max(USUAL_ZOOM, value);
  if (control.type === "checkbox") control.checked = value;
  else if (control.value !== text) control.value = text;
}
