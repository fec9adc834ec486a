"""Small copies of sampled frames, for everything that reads a lens from the pictures."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import groupby, islice
from operator import itemgetter
from pathlib import Path

import cv2
import numpy as np

from streamcorrect.arrays import Array, Size
from streamcorrect.lens.borders import Circle, find_circle
from streamcorrect.lens.cues import stem_thumbnail
from streamcorrect.lens.footage import Footage
from streamcorrect.lens.graphics import is_blank, may_be_graphics
from streamcorrect.media.picture import Picture
from streamcorrect.networks.student import Cues, Student
from streamcorrect.threads import prefetch

_DIAGONAL = 1102  # pixels; a 960×540 frame
_QUEUED = 3  # frames
_CHECK_EVERY = 12  # frames
_SAME_VIEW = 0.4  # how far two coarse thumbnails may differ, as a share of their contrast
_MOST_READ = 2  # segments, for cues about the lens


def sample_size(footage: Footage) -> Size:
    extent = np.array([footage.size[0] * footage.pixel_aspect, footage.size[1]])
    width, height = (extent * min(1, _DIAGONAL / np.hypot(*extent))).round().clip(2).astype(int).tolist()
    return width, height


@dataclass(frozen=True)
class Segment:
    """Consecutive frames that are taken to be all graphics or all footage, as the first of them is."""

    run: int
    greys: list[Array]
    thumbnail: Array  # of the first, for the student
    may_be_graphics: bool


@dataclass(frozen=True)
class Sample:
    size: Size  # with square pixels
    segments: list[Segment]
    sideways: bool = False  # stored turned by a quarter
    weights: Path | None = None

    @classmethod
    def of(cls, footage: Footage, run_length: int | None = None) -> "Sample":
        runs = enumerate(footage.sample() if footage.sample else ())
        pictures = ((number, picture) for number, run in runs for picture in islice(run, run_length))
        with prefetch(pictures, _QUEUED, "sample") as decoded:
            by_run = ((number, map(itemgetter(1), run)) for number, run in groupby(decoded, itemgetter(0)))
            segments = [one for number, run in by_run for one in _segments(number, run, footage)]
        return cls(sample_size(footage), segments, footage.orientation.transpose, footage.weights)

    @cached_property
    def runs(self) -> list[list[Array]]:
        runs: dict[int, list[Array]] = {}
        for segment in self.segments:
            runs.setdefault(segment.run, []).extend(segment.greys)
        return list(runs.values())

    @cached_property
    def brightest(self) -> Array:
        frames = [frame for run in self.runs for frame in run[::8]]
        return np.max(frames or [np.zeros(self.size[::-1], np.uint8)], axis=0)

    @cached_property
    def circle(self) -> Circle | None:
        return find_circle(self.brightest)

    @cached_property
    def learned(self) -> list[Cues]:
        """What the student reads from a few of the frames that show the most."""
        by_contrast = sorted(self.segments, key=lambda segment: -segment.thumbnail[::8, ::8].std())
        return [Student(self.weights).cues(segment.thumbnail) for segment in by_contrast[:_MOST_READ]]

    def without_graphics(self) -> "Sample":
        """Blank frames beside graphics go too, since they show nothing of a lens."""
        filmed_views: list[Array] = []

        def is_graphics(thumbnail: Array) -> bool:
            """A fixed camera's view is judged only once."""
            view = cv2.resize(thumbnail, (16, 16), interpolation=cv2.INTER_AREA)
            if any(np.percentile(cv2.absdiff(view, earlier), 90) < _SAME_VIEW * view.std() for earlier in filmed_views):
                return False
            if Student(self.weights).cues(thumbnail).is_graphics:
                return True
            filmed_views.append(view)
            return False

        kept = [one for one in self.segments if not (one.may_be_graphics and is_graphics(one.thumbnail))]
        if len(kept) == len(self.segments):
            return self
        return replace(self, segments=[segment for segment in kept if not is_blank(segment.greys[0])])


def _segments(number: int, run: Iterable[Picture], footage: Footage) -> list[Segment]:
    """A run is parted only where it may hold graphics."""
    size, segments = sample_size(footage), list[Segment]()
    for index, picture in enumerate(run):
        if index % _CHECK_EVERY == 0:
            is_doubtful = may_be_graphics(picture)
            if not segments or is_doubtful or segments[-1].may_be_graphics or is_blank(segments[-1].greys[0]):
                segments.append(Segment(number, [], stem_thumbnail(picture, footage), is_doubtful))
        segments[-1].greys.append(picture.grey(size))
    return segments
