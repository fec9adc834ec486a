"""What is known of some footage before it is corrected, and the lens that is settled on for it."""

from bisect import bisect_right
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from streamcorrect.arrays import Size
from streamcorrect.lens.model import Lens
from streamcorrect.lens.tags import CameraTags
from streamcorrect.media.orientation import Orientation
from streamcorrect.media.picture import ChromaSiting, Picture

_ROUNDING = 1e-4  # seconds

Runs = Iterable[Iterable[Picture]]  # each of consecutive frames
# Every frame from a time on, or from the first, each with its time in seconds on the file's own clock.
Frames = Callable[[float | None], Iterable[tuple[float, Picture]]]
Source = Literal["given", "profile", "metadata", "catalogue", "exif", "mark", "pictures", "checkerboard", "none"]


@dataclass(frozen=True)
class Footage:
    size: Size  # as stored
    pixel_aspect: float = 1
    orientation: Orientation = Orientation()  # noqa: RUF009 (frozen)
    siting: ChromaSiting = "left"
    tags: CameraTags = CameraTags()  # noqa: RUF009 (frozen)
    sample: Callable[[], Runs] | None = None  # frames from all over it, where it can be read out of order
    frames: Frames | None = None  # for finding where its lens changes
    weights: Path | None = None  # of the student that reads its pictures, if not the shipped one


@dataclass(frozen=True)
class LensChoice:
    lens: Lens
    source: Source
    reason: str  # for the user: which lens, and why
    uncertainty: float | None = None  # of an estimate: the RMS error to expect, in pixels of a 1080p frame
    reshaped: bool = False  # our own output, which is no perspective view and must be left as it is
    restores_people: bool = True  # false for an ordinary lens, and where the field of view is only assumed
    is_graphics: bool = False  # a title, a slide or a screen, which no lens has bent
    is_mixed: bool = False  # the sampled frames disagree, so each shot should be judged on its own
    # In time order: from each time on, in seconds on the file's own clock, that lens replaces `lens`.
    changes: tuple[tuple[float, Lens], ...] = ()

    def lens_at(self, time: float) -> Lens:
        index = bisect_right(self.changes, time + _ROUNDING, key=lambda change: change[0])
        return self.changes[index - 1][1] if index else self.lens

    def as_json(self) -> dict[str, Any]:
        angles = dict(zip(("width", "height", "diagonal"), self.lens.field_of_view(), strict=True))
        field_of_view = {side: round(degrees, 2) for side, degrees in angles.items()}
        return {
            "source": self.source,
            "reason": self.reason,
            "fov": field_of_view,
            "changes": len(self.changes),
            "uncertainty": self.uncertainty and round(self.uncertainty, 2),
        }

    def __str__(self) -> str:
        if self.source == "none" or self.reshaped or self.changes:
            return self.reason
        width, height, _ = self.lens.field_of_view()
        sure = "" if self.uncertainty is None else f", to about {self.uncertainty:.1f} px at 1080p"
        return f"{self.reason} ({width:.0f}° x {height:.0f}°{sure})"
