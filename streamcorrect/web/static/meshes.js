// One plan's meshes, fetched in chunks a little ahead of the frame that is shown. See playback.py.
import { getFloats } from "./server.js";

const AHEAD = 3; // chunks
const KEPT = 24;

export class Meshes {
  #path;
  #frameCount;
  #chunks = new Map();

  constructor(path, plan, frameCount) {
    this.#path = path;
    this.plan = plan;
    this.#frameCount = frameCount;
  }

  // Returns { before, after }, or nothing if they have not arrived.
  of(frame) {
    return this.#chunks.get(this.#chunkOf(frame))?.frames?.[frame % this.plan.chunk];
  }

  async load(frame) {
    await this.#fetch(this.#chunkOf(frame));
  }

  // Playback that reaches `last` goes on from `first`.
  prefetch(frame, first, last) {
    const [now, start, end] = [frame, first, last].map((each) => this.#chunkOf(each));
    for (let step = 1; step <= AHEAD; step++) {
      const wanted = now + step <= end ? now + step : Math.min(start + now + step - end - 1, end);
      if (this.#chunks.get(wanted)?.frames) continue;
      this.#fetch(wanted).catch(() => {}); // it is asked for again when it is needed
      break;
    }
  }

  #chunkOf(frame) {
    return Math.floor(frame / this.plan.chunk);
  }

  #fetch(number) {
    if (!this.#chunks.has(number)) {
      const chunk = {};
      chunk.arrival = getFloats(`${this.#path}/${number}`).then((floats) => (chunk.frames = this.#unpacked(floats, number)));
      chunk.arrival.catch(() => this.#chunks.delete(number));
      this.#chunks.set(number, chunk);
      if (this.#chunks.size > KEPT) this.#chunks.delete(this.#chunks.keys().next().value);
    }
    return this.#chunks.get(number).arrival;
  }

  #unpacked(floats, number) {
    const count = Math.min(this.plan.chunk, this.#frameCount - number * this.plan.chunk);
    const length = 2 * this.plan.nodes[0] * this.plan.nodes[1];
    const mesh = (index) => floats.subarray(2 * count + index * length, 2 * count + (index + 1) * length);
    return Array.from({ length: count }, (_, frame) => ({ after: mesh(floats[2 * frame]), before: mesh(floats[2 * frame + 1]) }));
  }
}
