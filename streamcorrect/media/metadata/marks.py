"""Chapter marks and GoPro's HiLights, on the output's clock."""

from dataclasses import dataclass
from fractions import Fraction
from typing import Any

from av.container import InputContainer

_MILLISECOND = Fraction(1, 1000)


@dataclass(frozen=True)
class Mark:
    start: Fraction  # seconds
    end: Fraction | None  # None for a HiLight, which is an instant
    title: str


def read_marks(container: InputContainer, hilights: list[int], shift: Fraction, until: Fraction | None) -> list[Mark]:
    """Read the marks that fall between the output's 0 and `until`."""
    marks = [Mark(time * _MILLISECOND - shift, None, "HiLight") for time in hilights]
    for chapter in container.chapters():
        start, end = (ticks * (chapter["time_base"] or 0) for ticks in (chapter["start"], chapter["end"]))
        title = next((text for key, text in chapter["metadata"].items() if key.lower() == "title"), "")
        if end > shift and (title or start / _MILLISECOND not in hilights):  # FFmpeg reads HiLights as chapters
            marks.append(Mark(max(start - shift, Fraction(0)), end - shift, title))
    return [mark for mark in marks if mark.start >= 0 and (until is None or mark.start < until)]


def hilights_of(marks: list[Mark]) -> list[int]:
    return [round(mark.start / _MILLISECOND) for mark in marks if mark.end is None]


def chapters_of(marks: list[Mark], length: Fraction, quicktime: bool) -> list[Any]:
    """Turn marks into FFmpeg's chapters.

    QuickTime keeps HiLights in a box of their own. It would move a late first chapter back to 0, so one is put before
    it."""
    marks = sorted((m for m in marks if m.start < length and not (quicktime and m.end is None)), key=lambda m: m.start)
    if quicktime and marks and marks[0].start >= _MILLISECOND:
        marks.insert(0, Mark(Fraction(0), marks[0].start, "Start"))
    following = [*(mark.start for mark in marks[1:]), length]
    return [
        {
            "id": number,
            "start": round(mark.start / _MILLISECOND),
            "end": round(min(mark.end or next_start, next_start if quicktime else length) / _MILLISECOND),
            "time_base": _MILLISECOND,
            "metadata": {"title": mark.title} if mark.title else {},
        }
        for number, (mark, next_start) in enumerate(zip(marks, following, strict=False), 1)
    ]
