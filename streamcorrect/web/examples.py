"""The page's examples, each rendered when it is first asked for."""

from functools import cache
from pathlib import Path

from PIL import Image

from streamcorrect.sample.clip import sample_frames, write_handheld

_PHOTO_AT = 30  # frames into the sample


@cache
def example_clip(folder: Path) -> Path:
    write_handheld(path := folder / "handheld.mp4")
    return path


@cache
def example_photo(folder: Path) -> Path:
    Image.fromarray(next(sample_frames([_PHOTO_AT], (1280, 720)))).save(path := folder / "courtyard.jpg", quality=92)
    return path
