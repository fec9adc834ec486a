"""The figures of docs/camera.md: python benchmarks/stabilising.py [CLIP...]

Rendered clips need nothing else. Real ones are compared with FFmpeg's vid.stab, which must be on the PATH.
"""

import subprocess
import sys
import tempfile
from collections.abc import Iterable
from pathlib import Path

import av
import cv2
import numpy as np
from common import FOV, show, with_noise

from streamcorrect import Corrector, Lens, correct
from streamcorrect.arrays import Array
from streamcorrect.plan.compose import share_kept
from streamcorrect.research.evaluation.tables import Row
from streamcorrect.sample.shaky import RATE, ShakyCamera, tremor

LENS = Lens.fisheye((640, 360), FOV)
FRAMES = 150
SETTLED = 2 * RATE  # frames that live correction is given to grow its crop


def write(path: Path, frames: Iterable[Array]) -> Path:
    with av.open(str(path), "w") as container:
        stream = container.add_stream("libx264", RATE, {"crf": "14", "preset": "veryfast"})
        stream.codec_context.width, stream.codec_context.height = LENS.size
        for frame in frames:
            container.mux(stream.encode(av.VideoFrame.from_ndarray(frame, "rgb24")))
        container.mux(stream.encode())
    return path


def rendered(folder: Path) -> list[Row]:
    """A pan of 8° a second, 6° off level, with a hand's tremor and a readout of 15 ms."""
    camera = ShakyCamera(LENS, lambda times: tremor(times) + np.outer(times, [0, 0, 8]) + (6, 5, -20), 0.015)
    random, views = np.random.default_rng(0), list(camera.frames(FRAMES))
    clearness = np.clip(np.abs(np.arange(FRAMES) - FRAMES / 2) / 10 - 1.5, 0, 1)
    clear = write(folder / "clear.mp4", (with_noise(view, random) for view in views))
    fogged = (128 + (view - 128.0) * share for view, share in zip(views, clearness, strict=True))
    foggy = write(folder / "foggy.mp4", (with_noise(view, random) for view in fogged))

    def from_file(clip: Path, **settings: object) -> Array:
        warp = folder / "warp.npy"
        correct(clip, folder / "out.mp4", lens=LENS, people="off", save_warp=warp, overwrite=True, **settings)
        return np.load(warp)

    def live() -> Array:
        corrector = Corrector(LENS.size, lens=LENS, people="off", stabilise="smooth")
        return np.array([corrector.mesh for _ in map(corrector, decoded(clear))])

    plain, log = from_file(clear).repeat(FRAMES, axis=0), camera.write_gcsv(folder / "log.gcsv", FRAMES / RATE)
    runs = {
        "off": (plain, 0),
        "smooth": (from_file(clear, stabilise="smooth"), 0),
        "smooth, horizon from lines": (from_file(clear, stabilise="smooth", horizon=True), 0),
        "smooth, horizon, gyro log, a second of fog": (from_file(foggy, stabilise="smooth", horizon=True, gyro=log), 0),
        "smooth, live, after two seconds": (live(), SETTLED),
    }
    return [
        {
            "run": name,
            "shake left, %": 100 * camera.shake(meshes, start) / camera.shake(plain, start),
            "off level, degrees": float(np.sqrt(np.square(camera.tilts(meshes)[start:]).mean())),
            "view kept, %": 100 * float(np.mean([share_kept(mesh, LENS) for mesh in meshes[start:]])),
        }
        for name, (meshes, start) in runs.items()
    ]


def decoded(path: Path) -> list[av.VideoFrame]:
    with av.open(str(path)) as container:
        return list(container.decode(video=0))


def tremor_of(frames: Iterable[av.VideoFrame]) -> float:
    """From the pixels alone: the RMS over frames of corners' median second difference, in pixels of 1080p."""
    greys = [frame.to_ndarray(format="gray") for frame in frames]
    medians = []
    for index, grey in enumerate(greys[1:-1], 1):
        corners = cv2.goodFeaturesToTrack(grey, 200, 0.005, grey.shape[1] / 30)
        kinks, sound = -2 * corners, np.ones(len(corners), bool)
        for other in (greys[index - 1], greys[index + 1]):
            there, found, _ = cv2.calcOpticalFlowPyrLK(grey, other, corners, None)
            back = cv2.calcOpticalFlowPyrLK(other, grey, there, None)[0]
            kinks += there
            sound &= (found[:, 0] > 0) & (np.abs(back - corners).max(axis=(1, 2)) < 0.5)
        medians += [np.median(np.linalg.norm(kinks[sound], axis=-1))] if sound.any() else []
    return float(np.sqrt(np.square(medians).mean()) * np.hypot(1920, 1080) / np.hypot(*greys[0].shape))


def beside_vidstab(clip: Path, folder: Path) -> Row:
    """On the clip's first five seconds. vid.stab is given our own lens-corrected output."""
    flat, theirs, ours = (folder / f"{name}.mp4" for name in ("flat", "theirs", "ours"))
    plain = correct(clip, flat, people="off", end=5, overwrite=True)
    steady = correct(clip, ours, stabilise="smooth", end=5, overwrite=True)
    transform = "vidstabtransform=smoothing=15:interpol=bicubic"
    for rest in (["vidstabdetect", "-f", "null", "-"], [transform, "-crf", "17", "-preset", "faster", theirs.name]):
        subprocess.run(
            ["ffmpeg", "-nostdin", "-v", "error", "-y", "-i", flat.name, "-vf", *rest], check=True, cwd=folder
        )
    before, peer, after = (tremor_of(decoded(path)) for path in (flat, theirs, ours))
    corrector = Corrector(plain.lens.lens.size, lens=plain.lens, stabilise="smooth", people="off")
    live = tremor_of(list(map(corrector, decoded(clip)[:FRAMES]))[SETTLED:])
    kept = 100 * steady.view_kept / plain.view_kept
    return {
        "clip": clip.stem,
        "before": before,
        "vid.stab": peer,
        "ours": after,
        "gain": peer / after,
        "view, %": kept,
        "before, after two seconds": tremor_of(decoded(flat)[SETTLED:FRAMES]),
        "live": live,
    }


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        show("Rendered", rendered(Path(scratch)))
        if clips := sys.argv[1:]:
            show("Real: tremor in pixels", [beside_vidstab(Path(clip), Path(scratch)) for clip in clips])


if __name__ == "__main__":
    main()
