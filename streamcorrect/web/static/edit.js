// One file's settings as a settings file spells them, with their ranges, their keys and an undo history.
const DEFAULTS = {
  lens: "auto",
  people: "student",
  frame: "crop",
  strength: 1,
  stabilise: "off",
  smoothness: 1,
  horizon: false,
  size: null,
  zoom: 1,
  aim: [0, 0, 0],
  follow: false,
  follow_at: null,
};
const KEYED = ["aim", "zoom", "strength"];
const OF_THE_WHOLE = ["size", "start", "end"];
const ONE_GESTURE = 800; // milliseconds within which changes of one slider are one step to undo
const SAME_TIME = 0.002; // seconds

const same = (first, second) => JSON.stringify(first ?? null) === JSON.stringify(second ?? null);
const rounded = (value) => Math.round(1000 * value) / 1000;
const startOf = (span) => span.start ?? 0;
const endOf = (span) => span.end ?? Infinity;
const spanning = (start, end) => ({ start, end: end === Infinity ? undefined : end });
const overridesOf = ({ start, end, ...overrides }) => overrides;

export const isKeyed = (name) => KEYED.includes(name);

export class Edit {
  settings = {};
  scope = null; // the { start, end } that changes are confined to
  #past = [];
  #future = [];
  #gesture = null;

  get ranges() {
    return this.settings.range ?? [];
  }

  get keys() {
    return this.settings.key ?? [];
  }

  get canUndo() {
    return this.#past.length > 0;
  }

  get canRedo() {
    return this.#future.length > 0;
  }

  // What the controls show: the values in the chosen part, or else those of the whole clip.
  valuesAt(time) {
    const start = this.scope && startOf(this.scope) + SAME_TIME;
    const range = this.scope && this.ranges.find((span) => startOf(span) <= start && start < endOf(span));
    const keyed = KEYED.map((name) => [name, this.#keyedAt(name, time)]).filter(([, value]) => value !== undefined);
    const values = { ...DEFAULTS, ...this.settings, ...Object.fromEntries(keyed), ...overridesOf(range || {}) };
    return { ...values, aim: values.aim ?? DEFAULTS.aim };
  }

  keyAt(time) {
    return this.keys.find((key) => Math.abs(key.time - time) < SAME_TIME);
  }

  // Once there are keys, a change of aim, zoom or strength sets a key at the time shown.
  change(changes, time, gesture = null) {
    const next = structuredClone(this.settings);
    for (const [name, value] of Object.entries(changes)) {
      if (this.scope && !OF_THE_WHOLE.includes(name)) next.range = this.#inScope(next, (span) => this.#override(span, name, value));
      else if (this.keys.length && isKeyed(name)) next.key = this.#withKey(next.key, time, { [name]: value });
      else if (same(value, DEFAULTS[name])) delete next[name];
      else next[name] = value;
    }
    this.replace(next, gesture);
  }

  addKey(time) {
    this.scope = null;
    this.replace({ ...this.settings, key: this.#withKey(this.keys, time, {}) });
  }

  moveKey(from, to) {
    if (this.keyAt(to)) return;
    const moved = this.keys.map((key) => (key.time === from ? { ...key, time: to } : key));
    this.replace({ ...this.settings, key: moved.sort((first, second) => first.time - second.time) });
  }

  deleteKey(time) {
    this.replace({ ...this.settings, key: this.keys.filter((key) => key.time !== time) });
  }

  resetScope() {
    this.replace({ ...this.settings, range: this.#inScope(this.settings, ({ start, end }) => ({ start, end })) });
  }

  replace(settings, gesture = null) {
    for (const name of ["range", "key"]) if (!settings[name]?.length) delete settings[name];
    if (same(settings, this.settings)) return;
    const continues = gesture && gesture === this.#gesture?.name && performance.now() - this.#gesture.at < ONE_GESTURE;
    if (!continues) this.#past.push(this.settings);
    this.#gesture = { name: gesture, at: performance.now() };
    this.#future = [];
    this.settings = settings;
  }

  undo() {
    this.#step(this.#past, this.#future);
  }

  redo() {
    this.#step(this.#future, this.#past);
  }

  #step(from, to) {
    if (!from.length) return;
    to.push(this.settings);
    this.settings = from.pop();
    this.#gesture = null;
  }

  #keyedAt(name, time) {
    const keys = this.keys.filter((key) => key[name] != null).sort((first, second) => first.time - second.time);
    const [earlier, later] = [keys.findLast((key) => key.time <= time), keys.find((key) => key.time > time)];
    if (!earlier || !later) return (earlier ?? later)?.[name];
    const share = (time - earlier.time) / (later.time - earlier.time);
    const eased = (from, to) => rounded(from + share * share * (3 - 2 * share) * (to - from));
    return name === "aim" ? earlier.aim.map((from, axis) => eased(from, later.aim[axis])) : eased(earlier[name], later[name]);
  }

  #withKey(keys, time, changes) {
    const { aim, zoom, strength } = this.valuesAt(time);
    const existing = keys.find((key) => Math.abs(key.time - time) < SAME_TIME);
    const key = { ...(existing ?? { time, aim, zoom, strength }), ...changes };
    return [...keys.filter((other) => other !== existing), key].sort((first, second) => first.time - second.time);
  }

  #override(span, name, value) {
    const isInherited = same(value, this.settings[name] ?? DEFAULTS[name]) && !(isKeyed(name) && this.keys.length);
    const { [name]: _, ...others } = span;
    return isInherited || value === null ? others : { ...others, [name]: value };
  }

  // Ranges may not overlap, so they are cut at the scope's edges, and each piece within it is altered.
  #inScope({ range = [] }, alter) {
    const [first, last] = [startOf(this.scope), endOf(this.scope)];
    const edges = [...new Set([first, last, ...range.flatMap((span) => [startOf(span), endOf(span)])])];
    edges.sort((one, other) => one - other);
    const pieces = edges.slice(1).map((end, index) => {
      const start = edges[index];
      const owner = range.find((span) => startOf(span) <= start && end <= endOf(span));
      const piece = { ...spanning(start, end), ...overridesOf(owner ?? {}) };
      return first <= start && end <= last ? alter(piece) : piece;
    });
    return pieces.filter((piece) => Object.keys(overridesOf(piece)).length);
  }
}
