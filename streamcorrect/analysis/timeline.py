"""One pass over every frame of a video, for the places where its lens could change: cuts, dissolves and zooms."""

from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from itertools import groupby, pairwise
from math import inf
from operator import itemgetter
from typing import NamedTuple

import cv2
import numpy as np

from streamcorrect.analysis.cuts import CutDetector, may_be_cut_between
from streamcorrect.analysis.zooms import growth_between, zooms_of
from streamcorrect.arrays import Array, Size
from streamcorrect.lens.estimation import grouping
from streamcorrect.lens.estimation.cues import Lines
from streamcorrect.lens.estimation.distortion import ORDINARY_BEND, Canvas
from streamcorrect.lens.estimation.edges import Arcs, inside_bars
from streamcorrect.lens.footage import Footage
from streamcorrect.lens.graphics import is_graphics
from streamcorrect.media.picture import Picture
from streamcorrect.threads import cores, parallel_map

_PROBE_SECONDS = 0.5
_MOST_WEIGHT = 4  # a shot weighs at most this many probes, since more only show the same edges again
_MOST_THREADS = 6  # more would wait for the decoder
_SMALL_DIAGONAL = 420  # pixels
_GRAPHICS, _STRAIGHT, _BENT = range(3)


@dataclass(frozen=True)
class Shot:
    times: Array  # each frame's time
    zooms: Array  # each frame's magnification, with 1 for the widest
    profile: Array  # the edge profile at the widest zoom; see `grouping`
    is_graphics: bool
    dissolve: float  # seconds over which it replaces the shot before; 0 at a cut


@dataclass(frozen=True)
class _Probe:
    """A closer examination of one frame."""

    frame: int
    profile: Array
    is_graphics: bool
    has_changed: bool  # whether the picture is unlike that of a second ago


@dataclass(eq=False)
class _Take:
    """The frames between two cuts."""

    times: list[float] = field(default_factory=list)
    growths: list[float] = field(default_factory=list)
    probes: list[_Probe] = field(default_factory=list)


class _Due(NamedTuple):
    take: _Take
    frame: int
    picture: Picture
    has_changed: bool


def find_shots(frames: Iterable[tuple[float, Picture]], footage: Footage, canvas: Canvas) -> Iterator[Shot]:
    """The frames are followed on one thread, and probed on others."""
    width, height = (np.multiply(canvas.size, min(1, _SMALL_DIAGONAL / np.hypot(*canvas.size)))).round().astype(int)

    def probe(due: _Due) -> tuple[_Take, _Probe]:
        profile, is_drawn = edge_profile(due.picture, canvas), is_graphics(due.picture, footage)
        return due.take, _Probe(due.frame, profile, is_drawn, due.has_changed)

    threads = min(cores(), _MOST_THREADS)
    with parallel_map(probe, _due_probes(frames, (int(width), int(height))), threads, threads, "probe") as probed:
        for take, own in groupby(probed, itemgetter(0)):
            take.probes = [each for _, each in own]  # the next take has begun by then, so this one is complete
            yield from _shots(take)


def _due_probes(frames: Iterable[tuple[float, Picture]], small_size: Size) -> Iterator[_Due]:
    """Sort the frames into takes, and yield those that are to be probed."""
    cuts, take, previous, probed_at, probed = CutDetector(), _Take(), None, -inf, deque[Picture](maxlen=2)
    for time, picture in frames:
        if cuts.is_cut(picture):
            take, previous, probed_at = _Take(), None, -inf
            probed.clear()
        if time - probed_at >= _PROBE_SECONDS:
            yield _Due(take, len(take.times), picture, bool(probed) and may_be_cut_between(probed[0], picture))
            probed.append(picture)
            probed_at = time
        small = picture.grey(small_size)
        take.times.append(time)
        take.growths.append(0 if previous is None else growth_between(previous, small))
        previous = small


def edge_profile(picture: Picture, canvas: Canvas) -> Array:
    arcs = Arcs.of([picture.grey(canvas.size)], inside_bars(canvas.size))
    return grouping.profiles(Lines(arcs, canvas), 1)[0]


def _shots(take: _Take) -> Iterator[Shot]:
    """Yield a take's shots. There is one, unless a title or another camera's picture dissolves in."""
    times, frames = np.array(take.times), np.array([probe.frame for probe in take.probes])
    graphics = np.array([probe.is_graphics for probe in take.probes])
    profiles = np.array([probe.profile for probe in take.probes]) * ~graphics[:, None]
    zooms = zooms_of(times, np.array(take.growths), frames, profiles)
    profiles = np.array(
        [grouping.unzoomed(row[None], zooms[[frame]]) for row, frame in zip(profiles, frames, strict=True)]
    )

    kinds = _kinds(graphics, profiles)
    firsts = [0, *(index for index in _changes(kinds) if any(p.has_changed for p in take.probes[index : index + 2]))]
    dissolves = [(0, 0), *(_dissolve(frames, kinds, earlier, first) for earlier, first in pairwise(firsts))]
    stops = [*(start for start, _ in dissolves[1:]), len(times)]
    for (first, last), (start, settled), stop in zip(pairwise([*firsts, len(frames)]), dissolves, stops, strict=True):
        profile = profiles[first:last].sum(axis=0) * min(1, _MOST_WEIGHT / (last - first))
        is_drawn = bool(graphics[first:last].mean() > 0.5)
        seconds = float(times[min(settled, stop - 1)] - times[start])
        yield Shot(times[start:stop], zooms[start:stop] / zooms[start:stop].min(), profile, is_drawn, seconds)


def _kinds(graphics: Array, profiles: Array) -> Array:
    """Class each probe as graphics, straight or bent. One that differs from both neighbours is taken for a mistake."""
    numbers = grouping.lens_numbers(profiles)
    bends = [grouping.BENDS[profiles[numbers == number].sum(axis=0).argmin()] for number in range(numbers.max() + 1)]
    kinds = np.where(graphics, _GRAPHICS, np.where(np.array(bends)[numbers] < ORDINARY_BEND, _BENT, _STRAIGHT))
    return cv2.medianBlur(kinds.astype(np.uint8)[None], 3)[0]


def _changes(kinds: Array) -> list[int]:
    return (np.flatnonzero(kinds[1:] != kinds[:-1]) + 1).tolist()


def _dissolve(frames: Array, kinds: Array, earlier: int, first: int) -> tuple[int, int]:
    """Return the frames at which the dissolve into a shot begins and ends. `first` is that shot's first probe, and
    `earlier` is the previous shot's.

    A wide picture's edges show through even when it is faint, so the dissolve extends further into the wide shot."""
    if kinds[first] == _BENT:
        return frames[first - 1] + 1, frames[min(first + 1, len(frames) - 1)]
    return frames[max(first - 2, earlier)] + 1, frames[first]
