"""The result for one file of a batch."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from streamcorrect.jobs.report import Report

Status = Literal["corrected", "skipped", "left_alone", "copied", "passed_over", "failed"]


@dataclass(frozen=True)
class Outcome:
    """A `skipped` file was finished by an earlier run. One that is `left_alone` has an output in which no pixel has
    moved. A `copied` file is a sidecar, and one that is `passed_over` has no output."""

    input: Path
    output: Path | None
    status: Status
    report: Report | None = None
    error: str | None = None  # why it failed
    reason: str | None = None  # why it was left alone or passed over
    joined: tuple[Path, ...] = ()  # further inputs that share this output and status

    def as_json(self) -> dict[str, Any]:
        return {
            "input": str(self.input),
            "output": self.output and str(self.output),
            "status": self.status,
            "error": self.error,
            "reason": self.reason,
            "joined": list(map(str, self.joined)),
        } | (self.report.as_json() if self.report else {})
