// The keys that editors expect. A control that was reached with Tab keeps the keys that work it.
const KEYS = {
  " ": ["play"],
  ArrowLeft: ["step", -1],
  ArrowRight: ["step", 1],
  ArrowUp: ["next-shot", -1],
  ArrowDown: ["next-shot", 1],
  i: ["mark-in"],
  o: ["mark-out"],
  Delete: ["delete-key"],
  Backspace: ["delete-key"],
  Escape: ["whole"],
};
const TYPED_IN = "textarea, input:is([type=text], [type=number]), video[controls]";
const WITH_SHIFT = 10; // frames

export function listenForShortcuts(act, hasClip) {
  let isTabbing = false;
  addEventListener("pointerdown", () => (isTabbing = false), { capture: true });
  addEventListener("keydown", (event) => {
    const { target, shiftKey } = event;
    const key = event.key?.length === 1 ? event.key.toLowerCase() : event.key;
    isTabbing ||= key === "Tab";
    if (target.matches(TYPED_IN) || event.altKey) return;
    if (event.ctrlKey || event.metaKey) {
      if (key !== "z" && key !== "y") return;
      event.preventDefault();
      return act(key === "y" || shiftKey ? "redo" : "undo");
    }
    if (!KEYS[key] || !hasClip()) return;
    const takesArrows = target.matches("[type=range]:not(.scrubber)") || (isTabbing && target.matches("[type=radio]"));
    const takesSpace = isTabbing && target.matches("button, [type=checkbox], [type=radio]");
    if (key.startsWith("Arrow") ? takesArrows : key === " " && takesSpace) return;
    event.preventDefault();
    if (key === " " && !isTabbing) target.blur(); // or releasing it would press what was last clicked
    const [name, amount] = KEYS[key];
    act(name, name === "step" && shiftKey ? WITH_SHIFT * amount : amount);
  });
}
