"""What keeps more cores from helping: the time in which a core idles, and the time for which Python's lock is held.

Needs py-spy, the right to trace a child, and an idle machine with two cores (or `taskset -c 0,1`).
"""

import argparse
import re
import subprocess
import tempfile
import time
from collections import Counter
from pathlib import Path

from common import COMMAND, show, watched

from streamcorrect.research.evaluation.tables import Row

SAMPLES_A_SECOND = 50


def idle(line: list[object]) -> tuple[float, float]:
    """The seconds that the command takes, and those in which only one of the two cores works."""
    began = time.perf_counter()
    samples = watched(line, lambda process: sum(process.cpu_times()[:2]))
    seconds, used = time.perf_counter() - began, {pid: used for sample in samples for pid, used in sample.items()}
    return seconds, 2 * seconds - sum(used.values())


def locked(line: list[object], scratch: Path) -> float:
    """The seconds for which the busiest process holds Python's lock."""
    spy = ["py-spy", "record", "--gil", "--subprocesses", "--nonblocking", "--format", "raw", "-o", scratch / "stacks"]
    subprocess.run(list(map(str, [*spy, "--rate", SAMPLES_A_SECOND, "--", *line])), capture_output=True, check=False)
    held = Counter[str]()
    for stack in (scratch / "stacks").read_text().splitlines():
        held[re.findall(r"process (\d+):", stack)[-1]] += int(stack.rpartition(" ")[2])
    return max(held.values()) / SAMPLES_A_SECOND


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("clip", type=Path)
    parser.add_argument("--jobs", default="8", help="for the lock, which each process has to itself; 16 cores take 8")
    arguments, rows = parser.parse_args(), list[Row]()
    with tempfile.TemporaryDirectory() as folder:
        line = [*COMMAND, "correct", arguments.clip, "-o", Path(folder, "out.mp4"), "--overwrite", "--device", "cpu"]
        line += ["--codec", "h264", "--preset", "veryfast", "--crf", "18"]
        for flags in ([], ["--stabilise", "smooth"]):
            seconds, alone = idle([*line, *flags])
            held = locked([*line, *flags, "--jobs", arguments.jobs], Path(folder))
            rows.append({"flags": " ".join(flags) or "none", "seconds": seconds, "one core": alone, "the lock": held})
    show("Serial seconds", rows)
