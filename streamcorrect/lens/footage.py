"""What is known of some footage before it is corrected, and the lens that is chosen for it."""

from bisect import bisect_right
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path
from typing import Any, Literal, Protocol, TypeVar

from streamcorrect.arrays import Size
from streamcorrect.errors import LensError
from streamcorrect.lens.model import Lens
from streamcorrect.lens.projections import Rectilinear
from streamcorrect.lens.tags import CameraTags
from streamcorrect.media.orientation import Orientation
from streamcorrect.media.picture import ChromaSiting, Picture

ROUNDING = 1e-4  # seconds by which two calculations of one frame's time may differ

Runs = Iterable[Iterable[Picture]]  # each run is of consecutive frames
# Yields every frame with its time in seconds, from a given time or else from the first frame.
Frames = Callable[[float | None], Iterable[tuple[float, Picture]]]
Source = Literal["given", "profile", "metadata", "catalogue", "exif", "mark", "pictures", "checkerboard", "none"]


_turned = lru_cache(maxsize=16)(Lens.turned)


class _Begins(Protocol):
    @property
    def start(self) -> float: ...


AnyShot = TypeVar("AnyShot", bound=_Begins)


def last_begun(shots: Sequence[AnyShot], time: float) -> AnyShot:
    """Return the shot that holds the frame at this time."""
    return shots[max(bisect_right(shots, time + ROUNDING, key=lambda shot: shot.start) - 1, 0)]


@dataclass(frozen=True)
class Footage:
    size: Size  # as stored
    pixel_aspect: float = 1
    orientation: Orientation = Orientation()  # noqa: RUF009 (frozen)
    siting: ChromaSiting = "left"
    tags: CameraTags = CameraTags()  # noqa: RUF009 (frozen)
    sample: Callable[[], Runs] | None = None  # gives frames from all over it, if it can be read out of order
    frames: Frames | None = None  # for finding where its lens changes
    weights: Path | None = None  # the student network that reads its pictures, if not the shipped one

    def upright(self, lens: Lens) -> Lens:
        return _turned(lens, self.orientation)

    @property
    def upright_aspect(self) -> float:
        width, height = self.orientation.pair((self.size[0] * self.pixel_aspect, self.size[1]))
        return width / height

    @property
    def facts(self) -> "Footage":
        """A copy without the means to read the footage, which can be saved or sent to another process."""
        return replace(self, sample=None, frames=None, weights=None)


@dataclass(frozen=True)
class ShotLens:
    """The lens of one shot in an edited video."""

    start: float  # the time of its first frame
    choice: "LensChoice"
    dissolve: float = 0  # seconds in which it takes over from the shot before


@dataclass(frozen=True)
class LensChoice:
    lens: Lens
    source: Source
    reason: str  # for the user: which lens, and why
    uncertainty: float | None = None  # an estimate's expected RMS error, in pixels of a 1080p frame
    reshaped: bool = False  # our own output, which is no perspective view and must be left as it is
    restores_people: bool = True  # false for an ordinary lens, and where the field of view is only assumed
    is_graphics: bool = False  # a title, a slide or a screen, which no lens has bent
    is_spherical: bool = False  # an untagged 360° picture, which is no flat view
    is_mixed: bool = False  # the sampled frames disagree, so each shot should be judged on its own
    # In time order: from each time on, in seconds on the file's own clock, that lens replaces `lens`.
    changes: tuple[tuple[float, Lens], ...] = ()
    shots: tuple[ShotLens, ...] = ()  # on the same clock, where the shots were judged one by one

    @property
    def shot_choices(self) -> list["LensChoice"]:
        return [shot.choice for shot in self.shots] or [self]

    @property
    def main(self) -> Lens:
        """The first shot's lens that bends lines, or the first lens if none does."""
        lenses = (choice.lens for choice in self.shot_choices)
        return next((lens for lens in lenses if not isinstance(lens.projection, Rectilinear)), self.lens)

    def lens_at(self, time: float) -> Lens:
        index = bisect_right(self.changes, time + ROUNDING, key=lambda change: change[0])
        return self.changes[index - 1][1] if index else self.lens

    def at(self, time: float) -> "LensChoice":
        """Return the choice for the one frame at that time."""
        choice = last_begun(self.shots, time).choice if self.shots else self
        return replace(choice, lens=self.lens_at(time), changes=())

    def delayed(self, seconds: float) -> "LensChoice":
        """Return a copy with `seconds` added to every time."""
        changes = tuple((time + seconds, lens) for time, lens in self.changes)
        shots = tuple(replace(shot, start=shot.start + seconds) for shot in self.shots)
        return replace(self, changes=changes, shots=shots)

    def fitted(self, footage: Footage) -> "LensChoice":
        """Return a copy that is scaled to the footage's frames."""
        if self.lens.size == footage.size:
            return self
        changes = tuple((time, _fitted(lens, footage)) for time, lens in self.changes)
        shots = tuple(replace(shot, choice=shot.choice.fitted(footage)) for shot in self.shots)
        return replace(self, lens=_fitted(self.lens, footage), changes=changes, shots=shots)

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


def _fitted(lens: Lens, footage: Footage) -> Lens:
    if fitted := lens.fitted(footage.size, footage.pixel_aspect):
        return fitted
    raise LensError("the lens is for {}x{} frames, and would stretch {}x{} ones".format(*lens.size, *footage.size))
