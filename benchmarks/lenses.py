"""How well the lens is found, how often we abstain, and how often straight footage is bent, in rendered views."""

import argparse
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

import cv2
import numpy as np
from common import show, with_noise
from lens_scores import summary
from scipy.spatial.transform import Rotation

from streamcorrect import Lens, LensError
from streamcorrect.arrays import Array
from streamcorrect.geometry.mesh import to_pixels, unit_grid
from streamcorrect.lens.borders import Circle
from streamcorrect.lens.choose import choose_lens
from streamcorrect.lens.estimation.measure import distance
from streamcorrect.lens.footage import Footage, LensChoice
from streamcorrect.lens.profiles import load_profile
from streamcorrect.lens.sample import sample_size
from streamcorrect.media.picture import from_array
from streamcorrect.research.training.pictures import look_at
from streamcorrect.sample.courtyard import Courtyard

Trial = tuple[list[Array], Lens]
RANDOM = np.random.default_rng(0)


def wide_lenses(folder: Path) -> list[Lens]:
    """Official profiles of 100° to 170°, in a seeded order."""
    lenses = []
    for path in sorted(folder.rglob("*.json")):
        with suppress(LensError):
            lens = (profile := load_profile(path)).variants[0].lens
            if profile.official and 100 < lens.field_of_view()[2] < 170:
                lens = lens.scaled(sample_size(Footage(lens.size)))
                lenses += [lens] if distance(Lens.rectilinear(lens.size, 80), lens) > 25 else []
    return [lenses[index] for index in RANDOM.permutation(len(lenses))]


def pans(panoramas: list[Path], lenses: list[Lens], count: int, pitch: float = 0) -> Iterator[Trial]:
    for path, lens in zip(panoramas, lenses, strict=False):
        panorama, start = cv2.imread(str(path), cv2.IMREAD_GRAYSCALE), RANDOM.uniform(0, 360)
        rays = lens.rays(to_pixels(unit_grid(lens.size), lens.size)).astype(np.float32)
        angles = [(pitch + 12 * np.sin(i / 5), start + 3 * i) for i in range(count)]
        turns = Rotation.from_euler("xy", angles, degrees=True)
        yield [with_noise(look_at(panorama, rays, turn), RANDOM) for turn in turns.as_matrix()], lens


def walks(lenses: list[Lens]) -> Iterator[Trial]:
    for lens in lenses:
        courtyard, yaw = Courtyard(lens), RANDOM.normal(0, 5)
        yield [with_noise(courtyard.view(yaw, 3, 0.08 * i - 3)[..., 1], RANDOM) for i in range(14)], lens


def photos(paths: list[Path]) -> Iterator[Trial]:
    for path in paths:
        photo = cv2.imread(str(path), cv2.IMREAD_GRAYSCALE)
        yield [photo], Lens.rectilinear(photo.shape[::-1], 80)


def in_circles(trials: Iterable[Trial]) -> Iterator[Trial]:
    """Black outside a circle as tall as the frame."""
    for frames, lens in trials:
        rows, cols = np.indices(lens.size[::-1])
        inside = np.hypot(cols - lens.centre[0], rows - lens.centre[1]) < min(lens.size) / 2
        yield [frame * inside for frame in frames], lens


def circular(degrees: float, size: tuple[int, int] = (720, 540)) -> Lens:
    return Circle(((size[0] - 1) / 2, (size[1] - 1) / 2), size[1] / 2).fisheye(size, degrees)


def chosen(trials: Iterable[Trial]) -> Iterator[tuple[LensChoice, Lens]]:
    for frames, true in trials:
        yield choose_lens("auto", Footage(true.size, sample=lambda frames=frames: [map(from_array, frames)])), true


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pictures", type=Path, help="a training folder, with panoramas/ and scenes/")
    parser.add_argument("profiles", type=Path, help="Gyroflow's collection")
    options = parser.parse_args()
    panoramas, scenes, people = (
        sorted((options.pictures / name).iterdir()) for name in ("panoramas", "scenes", "people")
    )
    wide = wide_lenses(options.profiles)
    straight = [Lens.rectilinear((960, 540), fov) for fov in (65, 85, 100, 115) * 16]
    studies = {
        "wide, turning": pans(panoramas, wide, 14),
        "wide, one still": pans(panoramas, wide, 1),
        "wide, moving forward": walks(wide[:12]),
        "straight, turning": pans(panoramas[::5], straight, 14),
        "straight, one tilted still": pans(panoramas, [lens.scaled((640, 360)) for lens in straight], 1, pitch=-12),
        "straight, moving forward": walks(straight[:4]),
        "straight photos": photos(scenes[3::4] + people[3::4]),
        "circular fisheye, one still": in_circles(pans(panoramas, [circular(d) for d in (160, 180, 190, 200)] * 16, 1)),
        "straight photos cut to a circle": in_circles(photos(scenes[1::4][:200])),
    }
    rows = [summary(name, chosen(trials), "photos" not in name) for name, trials in studies.items()]
    show("Lens error, px at 1080p", rows)
