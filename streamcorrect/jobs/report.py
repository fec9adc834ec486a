"""What a correction did."""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from streamcorrect.arrays import Size
from streamcorrect.lens.footage import LensChoice

Progress = Callable[[int, int | None], None]  # frames done, and the total where it is known; raise to cancel


@dataclass
class Report:
    input: Path
    output: Path
    lens: LensChoice
    size: Size  # upright
    frames: int
    notes: list[str] = field(default_factory=list)  # whatever was rounded, dropped or damaged
    dropped: list[str] = field(default_factory=list)  # what the source holds and the output does not
    seconds: float = 0
    view_kept: float = 1  # the share of the camera's picture that the output shows

    def __post_init__(self) -> None:
        self.notes += [note for note in (f"Dropped {thing}" for thing in self.dropped) if note not in self.notes]

    def as_json(self) -> dict[str, Any]:
        return {
            "input": str(self.input),
            "output": str(self.output),
            "lens": self.lens.as_json(),
            "size": list(self.size),
            "frames": self.frames,
            "view_kept": round(self.view_kept, 3),
            "notes": self.notes,
            "dropped": self.dropped,
            "seconds": round(self.seconds, 2),
        }
