"""What a correction did."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from streamcorrect.arrays import Size
from streamcorrect.lens.footage import LensChoice
from streamcorrect.plan.shots import Shot

_MOST_HELD_BACK = 3  # the most notes to give on what was held back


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
    shots: list[Shot] = field(default_factory=list)  # what was done to each shot; empty for a pipe
    left_alone: bool = False  # whether every pixel stayed where it was

    def __post_init__(self) -> None:
        held_back = [reason for shot in self.shots for reason in shot.held_back if reason not in self.notes]
        notes = [f"Held back: {reason}" for reason in dict.fromkeys(held_back)][:_MOST_HELD_BACK]
        self.notes += [note for note in notes if note not in self.notes]
        self.notes += [note for note in (f"Dropped {thing}" for thing in self.dropped) if note not in self.notes]

    def as_json(self) -> dict[str, Any]:
        return {
            "input": str(self.input),
            "output": str(self.output),
            "lens": self.lens.as_json(),
            "size": list(self.size),
            "frames": self.frames,
            "view_kept": round(self.view_kept, 3),
            "left_alone": self.left_alone,
            "gyro": any(shot.gyro for shot in self.shots),
            "shots": [shot.as_json() for shot in self.shots],
            "notes": self.notes,
            "dropped": self.dropped,
            "seconds": round(self.seconds, 2),
        }
