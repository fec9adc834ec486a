"""How well the lens is found in other people's real footage, read from git mirrors of their repositories."""

import argparse
import subprocess
import tempfile
from collections.abc import Callable, Iterator
from fnmatch import fnmatch
from pathlib import Path

from common import show
from lens_scores import summary

from streamcorrect import Lens, find_lens
from streamcorrect.arrays import Size
from streamcorrect.lens.choose import choose_lens
from streamcorrect.lens.footage import Footage, LensChoice
from streamcorrect.lens.opencv import lens_from_opencv

Truth = Callable[[Path, Size], Lens]  # from a file, with its repository's calibrations beside it, and its frames' size


def named(name: str) -> Truth:
    return lambda _, size: choose_lens(name, Footage(size)).lens


def calibrated(path: Path, size: Size) -> Lens:
    return choose_lens(str(path.with_suffix(".yaml")), Footage(size)).lens


def woodscape(_: Path, size: Size) -> Lens:
    """Its published calibration, refitted to OpenCV's fisheye model."""
    matrix = [[333.81, 0, 643.44], [0, 333.81, 479.41], [0, 0, 1]]
    return lens_from_opencv(matrix, (0.00282, 0.06772, -0.03076, 0.00499), size, "fisheye")


STRAIGHT = named("rectilinear:70")
STUDIES: dict[str, list[tuple[str, str, Truth]]] = {
    "GoPros on tripods": [
        ("EGO4D+Ego-Exo4D.github.io", "assets/videos/*/cam0?.mp4", named("hero10")),
        ("DAVIAN-Robotics+EgoX", "example/egoexo4D/videos/*/exo.mp4", named("hero10")),
    ],
    "cars' circular fisheyes, one still": [
        ("neozhaoliang+surround-view-system-introduction", "images/[bflr]*.png", calibrated),
        ("valeoai+WoodScape", "scripts/calibration/front.jpg", woodscape),
    ],
    "straight clips": [
        ("how4rd+meshflow", "videos/*/video-*.m4v", STRAIGHT),
        ("facebookresearch+sam2", "demo/data/gallery/*.mp4", STRAIGHT),
        ("DAVIAN-Robotics+EgoX", "example/in_the_wild/videos/*/exo.mp4", STRAIGHT),
        *(("intel-iot-devkit+sample-videos", f"{name}-*.mp4", STRAIGHT) for name in ("bottle", "car", "one-by-one")),
    ],
}


def trials(mirrors: Path, sources: list[tuple[str, str, Truth]]) -> Iterator[tuple[LensChoice, Lens]]:
    for repository, pattern, truth in sources:
        git = ["git", "-C", str(mirrors / repository / "repo")]
        names = subprocess.check_output([*git, "ls-tree", "-r", "--name-only", "HEAD"], text=True).splitlines()
        with tempfile.TemporaryDirectory() as scratch:
            for name in sorted(names, key=lambda name: not fnmatch(name, "yaml/*")):
                if not fnmatch(name, pattern) and not fnmatch(name, "yaml/*"):
                    continue
                path = Path(scratch) / Path(name).name
                path.write_bytes(subprocess.check_output([*git, "show", f"HEAD:{name}"]))
                if fnmatch(name, pattern):
                    choice = find_lens(path)
                    yield choice, truth(path, choice.lens.size)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("mirrors", type=Path, help="a folder with OWNER+NAME/repo for each repository")
    mirrors = parser.parse_args().mirrors
    rows = [summary(name, trials(mirrors, sources), "straight" not in name) for name, sources in STUDIES.items()]
    show("Lens error, px at 1080p", rows)
