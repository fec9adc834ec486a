"""The student's masks and false alarms, and how calm the world stays behind people."""

import argparse
import tempfile
from collections.abc import Iterable
from pathlib import Path

import av
import numpy as np
from common import FOV, show, with_noise

from streamcorrect import Corrector, Lens, correct
from streamcorrect.arrays import Array
from streamcorrect.geometry.mesh import to_pixels, unit_grid
from streamcorrect.research.evaluation.cases import pictures_in, read_labels, read_rgb, true_lines
from streamcorrect.research.evaluation.measures import bend, forward_map, stretch
from streamcorrect.research.evaluation.tables import Row
from streamcorrect.research.training.pictures import load_pictures, panorama_view
from streamcorrect.research.training.recipe import StagedRecipe
from streamcorrect.sample.courtyard import Courtyard

LENS, TO_HD = Lens.fisheye((640, 360), FOV), 3
RANDOM = np.random.default_rng(0)


def people_in(rgb: Array) -> Array:
    corrector = Corrector(rgb.shape[1::-1], lens="rectilinear:70", device="cpu", refine=False)
    corrector.still(rgb)
    return corrector.people > 0.5


def overlaps(name: str, photos: Iterable[tuple[Array, Array]]) -> Row:
    pairs = ((people_in(rgb), truth > 0) for rgb, truth in photos)
    both, either = np.transpose([((found & truth).mean(), (found | truth).mean()) for found, truth in pairs])
    figures = {"mean IoU": float(np.mean(both / either)), "pooled IoU": both.sum() / either.sum()}
    return {"photos": name, "count": str(len(both)), **figures}


def false_alarms(name: str, scenes: Iterable[Array]) -> Row:
    alarms = [people_in(rgb).any() for rgb in scenes]
    return {"scenes with nobody": name, "count": str(len(alarms)), "someone found in": str(sum(alarms))}


def calm(name: str, pan: float, live: bool, scratch: Path) -> Row:
    """Someone crosses the courtyard in six seconds, while the camera pans so many degrees a second."""
    courtyard = Courtyard(LENS)
    bearings = np.linspace(80, -80, 180)
    views = [courtyard.with_person(courtyard.view(pan * i / 30, 5), bearing) for i, bearing in enumerate(bearings)]
    frames = [with_noise(picture, RANDOM, 4) for picture, _ in views]
    meshes = live_meshes(frames) if live else file_meshes(frames, scratch)
    settled = 90 if live else 0
    seen = [(meshes[min(index, len(meshes) - 1)], *views[index]) for index in range(max(settled, 35), 150, 10)]
    stretches = [stretch(mesh, LENS, mask) for mesh, _, mask in seen]
    lines = (line for mesh, picture, mask in seen for line in forward_map(mesh, LENS)(true_lines(picture, LENS, mask)))
    return {
        "footage": name,
        "slide, px/s": TO_HD * 30 * np.linalg.norm(np.diff(meshes[settled:], axis=0), axis=-1).max(initial=0),
        "stretch": float(np.mean([value for value in stretches if value])),
        "line bend p95, px": TO_HD * np.percentile([bend(line) for line in lines if np.isfinite(line).all()], 95),
    }


def live_meshes(frames: list[Array]) -> Array:
    corrector = Corrector(LENS.size, lens=LENS, device="cpu")
    return np.array([corrector.mesh for _ in map(corrector, frames)])


def file_meshes(frames: list[Array], scratch: Path) -> Array:
    with av.open(str(scratch / "in.mp4"), "w") as container:
        stream = container.add_stream("libx264", 30, {"crf": "16", "preset": "veryfast", "g": "30"})
        stream.codec_context.width, stream.codec_context.height = LENS.size
        for frame in [*(av.VideoFrame.from_ndarray(picture, "rgb24") for picture in frames), None]:
            container.mux(stream.encode(frame))
    correct(scratch / "in.mp4", lens=LENS, device="cpu", save_warp=scratch / "warp.npy", overwrite=True)
    return np.load(scratch / "warp.npy")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder with train/ and eval/")
    data = parser.parse_args().data
    held_out = load_pictures(data / "train", data / "no-labels-needed", StagedRecipe().held_out_share)[1]
    coco = ((rgb := read_rgb(path), read_labels(path, rgb, "cpu")) for path in pictures_in(data / "eval" / "people"))
    show("Masks", [overlaps("COCO", coco), overlaps("held out", ((one.rgb, one.mask) for one in held_out.people))])

    panoramas = [read_rgb(path) for path in pictures_in(data / "eval" / "panoramas")]
    rays = LENS.rays(to_pixels(unit_grid(LENS.size), LENS.size)).astype(np.float32)
    views = (panorama_view(panorama, rays, RANDOM) for panorama in panoramas for _ in range(50))
    show("False alarms", [false_alarms("views of panoramas", views), false_alarms("held-out photos", held_out.scenes)])

    with tempfile.TemporaryDirectory() as folder:
        cases = {"tripod": (0, False), "slow pan": (10, False), "tripod, live, from the third second": (0, True)}
        show("Calm", [calm(name, *case, Path(folder)) for name, case in cases.items()])
