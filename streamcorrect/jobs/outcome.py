"""What became of one file of a batch."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from streamcorrect.jobs.report import Report

Status = Literal["corrected", "skipped", "left_alone", "copied", "passed_over", "failed"]


@dataclass(frozen=True)
class Outcome:
    """`skipped` was done by an earlier run. `left_alone` has an output in which no pixel has moved. `copied` is a
    sidecar. `passed_over` has no output."""

    input: Path
    output: Path | None
    status: Status
    report: Report | None = None
    error: str | None = None  # why it failed
    reason: str | None = None  # why it was left alone or passed over
    joined: tuple[Path, ...] = ()  # further inputs that share its output, and its fate

    def as_json(self) -> dict[str, Any]:
        return {
            "input": str(self.input),
            "output": self.output and str(self.output),
            "status": self.status,
            "error": self.error,
            "reason": self.reason,
            "joined": list(map(str, self.joined)),
        } | (self.report.as_json() if self.report else {})
