"""A live source's lens: the one to start with, and a better one found in the background."""

from collections import deque
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from threading import Event

from streamcorrect.arrays import Array, Size
from streamcorrect.jobs.apart import run_apart
from streamcorrect.jobs.sources import read_footage
from streamcorrect.lens.choose import choose_lens, is_auto, needs_pictures
from streamcorrect.lens.footage import Footage, LensChoice
from streamcorrect.lens.pictured import straight_lens
from streamcorrect.lens.sample import sample_size
from streamcorrect.live.source import Source
from streamcorrect.media.picture import from_array, from_frame
from streamcorrect.settings import Settings

_WATCH, _GAP = 2.5, 1 / 16  # seconds of frames, and between them
_RETRIES = (0, 5, 15, 30, 60)  # seconds before each attempt; the view may yet change to one that shows the lens
_AFTER_GRAPHICS = 10  # seconds


def first_live_lens(source: Source, settings: Settings, size: Size, on_disk: bool) -> tuple[LensChoice, bool]:
    """The lens to start with, from a file's tags or as given, and whether the pictures may yet improve on it."""
    is_file, search = source.input.kind == "file", needs_pictures(settings.lens)
    looking = LensChoice(straight_lens(Footage(size)), "none", "looking for it in the pictures", restores_people=False)
    if search and not (is_file and is_auto(settings.lens)):
        return looking, True
    if not is_file:
        return choose_lens(settings.lens, Footage(size), settings.profiles, on_disk), False
    footage = replace(read_footage(Path(source.input.address)), sample=None)
    choice = _as_shown(choose_lens(settings.lens, footage, settings.profiles, on_disk), footage)
    if search and choice.source == "none":
        return looking, True
    return choice, search or choice.source in ("catalogue", "metadata")


def find_live_lens(source: Source, settings: Settings, cancel: Event, found: Callable[[LensChoice], None]) -> None:
    """Call `found` with each verdict, until one is a lens or `cancel` is set."""
    if source.input.kind == "file":
        if choice := run_apart(partial(_lens_of_file, Path(source.input.address), settings), cancel):
            found(choice)
        return
    pauses = deque(_RETRIES)
    while pauses:
        if cancel.wait(pauses.popleft()) or not (greys := _watch(source, cancel)):
            return
        if not (choice := run_apart(partial(_lens_of_frames, greys, settings), cancel)):
            return
        found(choice)
        if choice.source != "none":
            return
        if choice.is_graphics:  # a title may stay up for long before the camera is shown, so it uses up no attempt
            pauses.appendleft(_AFTER_GRAPHICS)


def _lens_of_file(path: Path, settings: Settings) -> LensChoice:
    footage = replace(read_footage(path), frames=None)  # a live run has one lens
    return _as_shown(choose_lens(settings.lens, footage, settings.profiles, on_disk=False), footage)


def _lens_of_frames(greys: list[Array], settings: Settings) -> LensChoice:
    run = [from_array(grey) for grey in greys]
    return choose_lens(settings.lens, Footage(run[0].size, sample=lambda: [run], weights=settings.weights))


def _as_shown(choice: LensChoice, footage: Footage) -> LensChoice:
    """Live frames are upright, with square pixels."""
    lens = choice.lens.scaled((round(footage.size[0] * footage.pixel_aspect), footage.size[1]))
    return replace(choice, lens=lens.turned(footage.orientation))


def _watch(source: Source, cancel: Event) -> list[Array]:
    run: list[Array] = []
    number, size = 0, list[Size]()
    while len(run) < _WATCH / _GAP:
        if cancel.wait(_GAP * 0.75):
            return []
        if newest := source.frames.after(number, 0.2):
            number, picture = newest[0], from_frame(newest[1].frame)
            size = size or [sample_size(Footage(picture.size))]
            run.append(picture.grey(size[0]))
    return run
