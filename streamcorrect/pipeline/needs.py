"""Works out which measurements the settings call for."""

from collections.abc import Iterator
from dataclasses import dataclass

from streamcorrect.analysis.people import detector_of
from streamcorrect.lens.footage import LensChoice
from streamcorrect.settings import Settings


@dataclass(frozen=True)
class Needs:
    people: bool = False  # people and the lines beside them, to restore people's shape
    lines: bool = False  # lines all over the frame, to fill a rectangle
    motion: bool = False  # the real camera's motion, from every frame
    subjects: bool = False  # people, observed often enough to follow them
    downs: bool = False  # the direction of gravity, to level the horizon
    cuts: bool = False  # every cut, since a range's edge snaps to one that is near

    @classmethod
    def of(cls, settings: Settings, lens: LensChoice) -> "Needs":
        outside, *within = settings.at_any_time
        each = [cls._of_one(outside, lens, has_own_lens=False), cls(cuts=bool(within))]
        each += [cls._of_one(own, lens, own.lens != settings.lens) for own in within]
        return cls(*map(any, zip(*each, strict=True)))

    @staticmethod
    def reads_every_frame(settings: Settings) -> bool:
        """Whether the settings need the camera or the cuts, which they do or do not whatever the lens."""
        return bool(settings.range) or settings.tracks_camera or settings.follows

    @classmethod
    def _of_one(cls, settings: Settings, lens: LensChoice, has_own_lens: bool) -> "Needs":
        strengths = [strength for _, strength in settings.keys_of("strength")] or [settings.strength]
        is_reshaped = max(strengths) > 0 and (has_own_lens or not lens.reshaped)
        is_wide = has_own_lens or any(choice.restores_people for choice in lens.shot_choices)
        # Someone who is followed is near the middle of a perspective view, and has their shape already.
        people = is_reshaped and is_wide and settings.people != "off" and not settings.follows
        lines = is_reshaped and is_wide and settings.frame == "rectangle"
        return cls(people, lines, settings.tracks_camera, settings.follows, settings.levels)

    @property
    def camera(self) -> bool:
        """Whether a virtual camera moves the view."""
        return self.motion or self.subjects

    def __iter__(self) -> Iterator[bool]:
        return iter(vars(self).values())

    def __bool__(self) -> bool:
        return any(self)

    def __le__(self, other: "Needs") -> bool:
        return all(mine <= theirs for mine, theirs in zip(self, other, strict=True))


EVERYTHING = Needs(people=True, lines=True, motion=True, subjects=True, downs=True, cuts=True)


def needs_pytorch(settings: Settings) -> bool:
    """Whether people may be found with PyTorch, which is too large to load in each of many workers."""
    return settings.device not in ("auto", "cpu") or detector_of(settings) != "builtin"
