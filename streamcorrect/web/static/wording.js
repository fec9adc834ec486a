// The library's messages name flags. On a page they name its controls, and advice that it cannot follow is left out.
const CONTROLS = {
  lens: "Lens",
  people: "People",
  frame: "Framing",
  strength: "Strength",
  size: "Size",
  stabilise: "Stabilise",
  smoothness: "Calm",
  horizon: "Level the horizon",
  aim: "Aim",
  zoom: "Zoom",
  follow: "Follow people",
  start: "In",
  end: "Out",
};
const CHOICES = "crop|rectangle|full|smooth|locked|off";
const FLAG = new RegExp(`(?<!\\S)--(${Object.keys(CONTROLS).join("|")})(?![\\w-]|\\.\\w)(?: (${CHOICES})\\b)?`, "g");
const REFUSED_VALUE = new RegExp(`^(${Object.keys(CONTROLS).join("|")}) = .*?: `);
const FOR_A_TERMINAL = /(?<!\S)--[a-z][a-z-]*(?![\w-]|\.\w)|'streamcorrect \w|name the output/;
const REWORDED = [
  [/pass --lens with a camera's name, a profile or/, "type in Lens a camera's name, or"],
  [/, and no file\b/, "; pick one from the list under Lens"],
  [/--stabilise and --gyro do\b/, "--stabilise does"],
  [/--follow-at\b/g, "Pick someone"],
  [/\bpass (?=--)/, "choose "],
];

const capitalised = (text) => text.charAt(0).toUpperCase() + text.slice(1);

export const zoomWithAim = (zoom, aimZoom) => `${(zoom * aimZoom).toFixed(2)}× with the aim`;

export function inPageWords(message) {
  const [fact, ...advice] = REWORDED.reduce((text, [pattern, words]) => text.replace(pattern, words), message)
    .replace(REFUSED_VALUE, (_, name) => `${CONTROLS[name]}: `)
    .replace(FLAG, (_, name, choice) => CONTROLS[name] + (choice ? ` “${capitalised(choice)}”` : ""))
    .split("; ");
  return [fact, ...advice.filter((clause) => !FOR_A_TERMINAL.test(clause))].join("; ");
}
