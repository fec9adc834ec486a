// Keeps the page in step with its visit on the server. Requests go one at a time, so their answers cannot cross.
import { Edit } from "./edit.js";
import { get, post, Refusal } from "./server.js";

const [BUSY_POLL, IDLE_POLL] = [400, 2000]; // milliseconds

export class Link {
  screen = { files: [], shown: null, settings: {}, message: "", is_rendering: false };
  isDown = false;
  #edits = new Map();
  #queue = [];
  #wake = () => {};
  #isStale = false;
  #onChange;
  #onRefusal;

  constructor(onChange, onRefusal) {
    [this.#onChange, this.#onRefusal] = [onChange, onRefusal];
    this.#run();
  }

  // Each file has its own, with its own undo history. So has the page while it shows no file.
  get edit() {
    const id = this.screen.shown?.id;
    if (!this.#edits.has(id)) this.#edits.set(id, new Edit());
    return this.#edits.get(id);
  }

  show(id) {
    sessionStorage.file = id;
    this.#hurry();
  }

  save(forAll) {
    const file = this.screen.shown?.id;
    const last = this.#queue.at(-1);
    const body = { file, settings: this.edit.settings, for_all: forAll };
    if (last?.path === "settings" && last.body.file === file && !last.isSent) last.body = body;
    else this.send("settings", body);
  }

  send(path, body = {}, onAnswer = () => {}) {
    this.#queue.push({ path, body, onAnswer });
    this.#hurry();
  }

  #hurry() {
    this.#isStale = true;
    this.#wake();
  }

  async #run() {
    for (;;) {
      this.#isStale = false;
      try {
        await this.#exchange();
        this.isDown = false;
      } catch {
        this.isDown = true;
      }
      this.#onChange();
      if (this.#isStale && !this.isDown) continue;
      const isBusy = this.screen.is_rendering || this.screen.shown?.waiting;
      await new Promise((wake) => setTimeout((this.#wake = wake), isBusy ? BUSY_POLL : IDLE_POLL));
    }
  }

  // A request that gets no answer stays in the queue, and is sent again.
  async #exchange() {
    for (const request of [...this.#queue]) {
      request.isSent = true;
      try {
        request.onAnswer(await post(request.path, request.body));
      } catch (error) {
        if (!(error instanceof Refusal)) throw error;
        if (error.status !== 404) this.#onRefusal(error.message);
      }
      this.#queue.shift();
    }
    this.screen = await get(`screen?${new URLSearchParams({ file: sessionStorage.file ?? "" })}`);
    const isUnsaved = this.#queue.some(({ path, body }) => path === "settings" && body.file === this.screen.shown?.id);
    if (!isUnsaved) this.edit.settings = this.screen.settings;
  }
}
