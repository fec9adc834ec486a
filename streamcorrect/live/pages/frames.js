// Draws the newest frame on #picture, again and again. The next is asked for only when the last has been drawn.
const picture = document.getElementById("picture");
const split = document.getElementById("split");

async function follow() {
  let seen = 0;
  for (;;) {
    try {
      const share = split && !split.disabled ? split.value : 0;
      const response = await fetch(`frame.jpg?after=${seen}&split=${share}`);
      if (response.status === 204) continue;
      seen = response.headers.get("Frame-Number") ?? 0;
      const bitmap = await createImageBitmap(await response.blob());
      picture.width = bitmap.width;
      picture.height = bitmap.height;
      picture.parentElement.style.setProperty("--shape", bitmap.width / bitmap.height);
      picture.getContext("bitmaprenderer").transferFromImageBitmap(bitmap);
      picture.dataset.frame = seen;
    } catch {
      await new Promise((resume) => setTimeout(resume, 1000));
    }
  }
}

follow();
