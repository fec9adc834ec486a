// Records the webcam. Gradio's recorder builds its file before the last data has arrived, and so loses the end.
export class Recorder {
  #part;
  #onFile;
  #stream = null;
  #recorder = null;

  constructor(element, onFile) {
    this.#part = (selector) => element.querySelector(`.recorder ${selector}`);
    this.#onFile = onFile;
    this.#part(".record").addEventListener("click", () => (this.#recorder ? this.#recorder.stop() : this.#record()));
    this.#part(".close").addEventListener("click", () => (this.#recorder ? this.#recorder.stop() : this.#close()));
  }

  async open() {
    if (!navigator.mediaDevices) throw new Error("browsers allow a webcam only at localhost or over HTTPS");
    const video = { width: { ideal: 1280 }, height: { ideal: 720 } };
    const ask = (audio) => navigator.mediaDevices.getUserMedia({ video, audio });
    this.#stream ??= await ask(true).catch(() => ask(false));
    this.#part("video").srcObject = this.#stream;
    this.#part("").hidden = false;
  }

  #record() {
    const pieces = [];
    const recorder = (this.#recorder = new MediaRecorder(this.#stream, { videoBitsPerSecond: 8e6 }));
    recorder.ondataavailable = ({ data }) => pieces.push(data);
    recorder.onstop = () => {
      const time = new Date().toTimeString().slice(0, 8).replaceAll(":", "");
      this.#onFile(new File(pieces, `webcam-${time}.${pieces[0]?.type.includes("mp4") ? "mp4" : "webm"}`));
      this.#close();
    };
    recorder.start();
    this.#part(".record").textContent = "Stop";
  }

  #close() {
    for (const track of this.#stream.getTracks()) track.stop();
    this.#stream = this.#recorder = null;
    this.#part(".record").textContent = "Record";
    this.#part("").hidden = true;
  }
}
