"""One pass over every frame of a video, for the places where its lens could change: cuts, dissolves and zooms."""

from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from itertools import pairwise

import cv2
import numpy as np

from streamcorrect.analysis.cuts import CutDetector, may_be_cut_between
from streamcorrect.analysis.zooms import growth_between, zooms_of
from streamcorrect.arrays import Array
from streamcorrect.lens.estimation import grouping
from streamcorrect.lens.estimation.cues import Lines
from streamcorrect.lens.estimation.distortion import ORDINARY_BEND, Canvas
from streamcorrect.lens.estimation.edges import Arcs, inside_bars
from streamcorrect.lens.footage import Footage
from streamcorrect.lens.graphics import is_graphics
from streamcorrect.media.picture import Picture

_PROBE_SECONDS = 0.5
_MOST_WEIGHT = 4  # in probes; more of one shot only show the same edges again
_SMALL_DIAGONAL = 420  # pixels


@dataclass(frozen=True)
class Shot:
    times: Array  # of its frames
    zooms: Array  # of each, with 1 for the widest
    profile: Array  # of its lens at the widest; see `grouping`
    is_graphics: bool
    dissolve: float  # seconds in which it replaces the shot before; 0 at a cut


@dataclass(frozen=True)
class _Probe:
    """A closer examination of one frame."""

    frame: int
    profile: Array
    is_graphics: bool
    has_changed: bool  # whether the picture is unlike that of a second ago


@dataclass
class _Take:
    """The frames between two cuts."""

    times: list[float] = field(default_factory=list)
    growths: list[float] = field(default_factory=list)
    probes: list[_Probe] = field(default_factory=list)


def find_shots(frames: Iterable[tuple[float, Picture]], footage: Footage, canvas: Canvas) -> Iterator[Shot]:
    width, height = (np.multiply(canvas.size, min(1, _SMALL_DIAGONAL / np.hypot(*canvas.size)))).round().astype(int)
    cuts, take, previous, probed = CutDetector(), _Take(), None, deque[Picture](maxlen=2)
    for time, picture in frames:
        if cuts.is_cut(picture):
            yield from _shots(take)
            take, previous = _Take(), None
            probed.clear()
        if not take.probes or time - take.times[take.probes[-1].frame] >= _PROBE_SECONDS:
            has_changed = bool(probed) and may_be_cut_between(probed[0], picture)
            profile = edge_profile(picture, canvas)
            take.probes.append(_Probe(len(take.times), profile, is_graphics(picture, footage), has_changed))
            probed.append(picture)
        small = picture.grey((int(width), int(height)))
        take.times.append(time)
        take.growths.append(0 if previous is None else growth_between(previous, small))
        previous = small
    if take.times:
        yield from _shots(take)


def edge_profile(picture: Picture, canvas: Canvas) -> Array:
    arcs = Arcs.of([picture.grey(canvas.size)], inside_bars(canvas.size))
    return grouping.profiles(Lines(arcs, canvas), 1)[0]


def _shots(take: _Take) -> Iterator[Shot]:
    """One, unless a title or another camera's picture dissolves in."""
    times, frames = np.array(take.times), np.array([probe.frame for probe in take.probes])
    graphics = np.array([probe.is_graphics for probe in take.probes])
    profiles = np.array([probe.profile for probe in take.probes]) * ~graphics[:, None]
    zooms = zooms_of(times, np.array(take.growths), frames, profiles)
    profiles = np.array(
        [grouping.unzoomed(row[None], zooms[[frame]]) for row, frame in zip(profiles, frames, strict=True)]
    )

    # A dissolve began no later than the last probe of the old kind.
    firsts = [0, *_dissolves(graphics, profiles, take.probes)]
    starts = [0, *(frames[first - 1] + 1 for first in firsts[1:]), len(times)]
    for (first, last), (start, stop) in zip(pairwise([*firsts, len(frames)]), pairwise(starts), strict=True):
        profile = profiles[first:last].sum(axis=0) * min(1, _MOST_WEIGHT / (last - first))
        dissolve = float(times[frames[first]] - times[start])
        own_zooms = zooms[start:stop] / zooms[start:stop].min()
        yield Shot(times[start:stop], own_zooms, profile, bool(graphics[first:last].mean() > 0.5), dissolve)


def _dissolves(graphics: Array, profiles: Array, probes: list[_Probe]) -> list[int]:
    """The probes at which the picture has changed and has become another kind: graphics, straight or bent."""
    numbers = grouping.lens_numbers(profiles)
    bends = [grouping.BENDS[profiles[numbers == number].sum(axis=0).argmin()] for number in range(numbers.max() + 1)]
    kinds = np.where(graphics, 2, np.array(bends)[numbers] < ORDINARY_BEND).astype(np.uint8)
    lasting = cv2.medianBlur(kinds[None], 3)[0]
    changes = (np.flatnonzero(lasting[1:] != lasting[:-1]) + 1).tolist()
    return [index for index in changes if any(probe.has_changed for probe in probes[index : index + 2])]
