"""What a file tells of its footage."""

from dataclasses import replace
from functools import partial
from pathlib import Path

from streamcorrect.lens.footage import Footage
from streamcorrect.lens.tags import CameraTags, exif_tags, find_mark, make_mark
from streamcorrect.media.decode.opening import is_stream
from streamcorrect.media.decode.reader import Clip, open_clip
from streamcorrect.media.decode.sampling import Keyframes, sample_runs, timed_pictures
from streamcorrect.media.photos.stills import Still, is_still, read_still
from streamcorrect.media.picture import from_array
from streamcorrect.pipeline.driver import Driver
from streamcorrect.telemetry.cameras import camera_tags


def read_footage(path: Path) -> Footage:
    if is_still(path):
        return still_footage(read_still(path))
    with open_clip(path) as clip:
        return clip_footage(clip)


def is_marked(path: Path) -> bool:
    """Whether we made it. A photo's bytes are searched, which costs less than decoding it."""
    if is_still(path):
        return bool(find_mark(path.read_bytes().decode("latin-1")))
    with open_clip(path) as clip:
        return bool(find_mark(clip.comment))


def still_footage(still: Still) -> Footage:
    tags = exif_tags(still.exif)
    return Footage(still.size, 1, still.orientation, tags=tags, sample=lambda: [[from_array(still.pixels)]])


def clip_footage(clip: Clip, sampled: Keyframes | None = None) -> Footage:
    """Its samples leave their keyframes in `sampled`."""
    tags, sample = CameraTags(mark=find_mark(clip.comment)), None
    if not is_stream(clip.path):
        tags = replace(camera_tags(clip.path, clip.size), mark=tags.mark)
        sample = partial(sample_runs, clip.path, sampled)
    frames = partial(timed_pictures, clip.path) if sample else None
    return Footage(clip.size, float(clip.pixel_aspect), clip.orientation, clip.siting, tags, sample, frames)


def make_and_model(footage: Footage) -> dict[str, str]:
    """An action camera names itself only beside its lens, which is not copied."""
    make, _, model = footage.tags.camera.partition(" ")
    return {"make": make, "model": model} if model else {}


def mark_of(driver: Driver) -> str:
    """What to write on the output, so that it is not corrected twice. A lens that was left alone may yet be given."""
    settings, lens, layout = driver.settings, driver.lens, driver.layout
    if settings.moves_view or (settings.reframes and settings.strength < 1):
        return make_mark(None)
    if settings.strength == 0 or lens.source == "none":
        return make_mark(None) if lens.reshaped else ""
    perspective = settings.people == "off" and settings.strength == 1 and not settings.compare and not lens.reshaped
    if not perspective or settings.frame == "rectangle" or lens.changes:
        return make_mark(None)
    return make_mark(layout.plain_view(layout.upright(lens.lens)).diagonal_fov)


def lens_notes(driver: Driver) -> list[str]:
    if driver.footage.tags.mark and driver.lens.source != "mark":
        return ["streamcorrect made this file, and the given lens corrects it a second time", *driver.notes]
    return list(driver.notes)
