"""Reads what a file says about its footage, and makes the tags that an output carries."""

from pathlib import Path

from streamcorrect.lens.footage import Footage
from streamcorrect.lens.tags import exif_tags, find_mark, make_mark
from streamcorrect.media.decode.reader import open_clip
from streamcorrect.media.photos.stills import Still, is_still, read_still
from streamcorrect.media.picture import from_array
from streamcorrect.pipeline.recording import clip_footage
from streamcorrect.plan.planner import Planner


def read_footage(path: Path) -> Footage:
    if is_still(path):
        return still_footage(read_still(path))
    with open_clip(path) as clip:
        return clip_footage(clip)


def is_marked(path: Path) -> bool:
    """Whether streamcorrect made this file. A photo's bytes are searched, which costs less than decoding it."""
    if is_still(path):
        return bool(find_mark(path.read_bytes().decode("latin-1")))
    with open_clip(path) as clip:
        return bool(find_mark(clip.comment))


def still_footage(still: Still) -> Footage:
    tags = exif_tags(still.exif)
    return Footage(still.size, 1, still.orientation, tags=tags, sample=lambda: [[from_array(still.pixels)]])


def make_and_model(footage: Footage) -> dict[str, str]:
    """Return the output's make and model tags. An action camera gives its name only with its lens data, which is not
    copied."""
    make, _, model = footage.tags.camera.partition(" ")
    return {"make": make, "model": model} if model else {}


def mark_of(planner: Planner) -> str:
    """Return the mark that keeps an output from being corrected twice. It is empty if the lens was left alone, so that
    one may still be given later."""
    settings, lens, layout = planner.settings, planner.lens, planner.layout
    if (
        lens.reshaped
        or settings.moves_view
        or settings.changes_with_time
        or (settings.reframes and settings.strength < 1)
    ):
        return make_mark(None)
    is_wide = any(choice.restores_people for choice in lens.shot_choices)
    if settings.strength == 0 or lens.source == "none" or not (is_wide or lens.source == "mark"):
        return ""
    is_perspective = (settings.people == "off" or not is_wide) and settings.strength == 1 and not settings.compare
    if not is_perspective or settings.frame == "rectangle" or lens.changes:
        return make_mark(None)
    return make_mark(layout.plain_view(layout.upright(lens.lens)).diagonal_fov)


def second_correction(planner: Planner) -> list[str]:
    if planner.layout.footage.tags.mark and planner.lens.source != "mark":
        return ["streamcorrect made this file, and the given lens corrects it a second time"]
    return []
