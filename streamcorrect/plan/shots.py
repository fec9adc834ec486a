"""What a plan does to each shot, on what evidence, and what it held back."""

from dataclasses import dataclass
from math import isfinite
from typing import Any

from streamcorrect.lens.footage import LensChoice
from streamcorrect.lens.projections import Rectilinear
from streamcorrect.plan.camera.planned import ShotCamera
from streamcorrect.plan.fit import Fit


@dataclass(frozen=True)
class Shot:
    start: float
    end: float  # infinite where a file does not state its length
    lens: LensChoice
    done: tuple[str, ...] = ()  # empty if its geometry is left alone
    evidence: tuple[str, ...] = ()
    held_back: tuple[str, ...] = ()  # each stage that was weakened or dropped, and why
    gyro: bool = False  # whether a gyro log was used

    @classmethod
    def of(
        cls, start: float, end: float, lens: LensChoice, strength: float, fits: list[Fit], camera: ShotCamera
    ) -> "Shot":
        is_bent = strength > 0 and not isinstance(lens.lens.projection, Rectilinear)
        done = [*["straightened"] * is_bent, *(step for fit in fits for step in fit.done), *camera.done]
        held_back = [*(reason for fit in fits for reason in fit.held_back), *camera.held_back]
        evidence = (f"lens: {lens}", *(f"camera: {source}" for source in camera.evidence))
        gyro = "gyro" in camera.evidence
        return cls(start, end, lens, tuple(dict.fromkeys(done)), evidence, tuple(dict.fromkeys(held_back)), gyro)

    def as_json(self) -> dict[str, Any]:
        return {
            "start": round(self.start, 3),
            "end": round(self.end, 3) if isfinite(self.end) else None,
            "kind": "graphics" if self.lens.is_graphics else "camera",
            "lens": self.lens.as_json(),
            "done": list(self.done),
            "evidence": list(self.evidence),
            "held_back": list(self.held_back),
            "gyro": self.gyro,
        }
