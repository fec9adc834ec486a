// Building elements. Text is only ever set as text.
import { inPageWords } from "./wording.js";

export function make(tag, properties = {}, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children);
  return element;
}

const drawn = new WeakMap();

// Rebuild an element's children only if their data has changed, so that a click or the focus is not lost.
export function fill(element, data, build) {
  const key = JSON.stringify(data);
  if (drawn.get(element) === key) return;
  drawn.set(element, key);
  element.replaceChildren(...build(data));
}

export function showLines(list, lines) {
  fill(list, lines, () => lines.map((line) => make("li", {}, inPageWords(line))));
}

export function showText(element, text) {
  if (element.textContent !== text) element.textContent = text;
}

export function clock(seconds) {
  const hundredths = Math.round(100 * seconds);
  return `${Math.floor(hundredths / 6000)}:${((hundredths % 6000) / 100).toFixed(2).padStart(5, "0")}`;
}
