"""The page's examples, each rendered when it is first asked for."""

from functools import cache
from pathlib import Path

from PIL import Image

from streamcorrect.lens.choose import choose_lens
from streamcorrect.lens.footage import Footage
from streamcorrect.sample.clip import CAMERA, sample_frames, write_handheld
from streamcorrect.settings import Settings
from streamcorrect.web.preview import preview_of

_PHOTO_AT = 30  # frames into the sample
_SMALL = (320, 180)


def warm_up() -> None:
    """Load the network, the solver and the kernel now, and not at the first visitor's first picture."""
    footage, frame = Footage(_SMALL), next(sample_frames([0], _SMALL))
    preview_of(frame, 0, footage, choose_lens(CAMERA, footage), Settings(), ())


@cache
def example_clip(folder: Path) -> Path:
    write_handheld(path := folder / "handheld.mp4")
    return path


@cache
def example_photo(folder: Path) -> Path:
    Image.fromarray(next(sample_frames([_PHOTO_AT], (1280, 720)))).save(path := folder / "courtyard.jpg", quality=92)
    return path


#: Each example's file, and the settings that show it off.
EXAMPLES = {"clip": (example_clip, {"stabilise": "smooth", "horizon": True}), "photo": (example_photo, {})}
