"""What keeps more cores from helping: the time in which a core idles, and the time for which Python's lock is held.

Needs py-spy, the right to trace a child, and an idle machine with two cores.
"""

import argparse
import re
import subprocess
import tempfile
import time
from collections import Counter
from pathlib import Path

import psutil
from common import COMMAND, show

from streamcorrect.research.evaluation.tables import Row

SAMPLES_A_SECOND = 50


def idle(line: list[object]) -> tuple[float, float]:
    """The seconds that the command takes, and those in which only one of the two cores works."""
    began, idled = time.perf_counter(), psutil.cpu_times().idle
    subprocess.run(list(map(str, line)), capture_output=True, check=True)
    return time.perf_counter() - began, psutil.cpu_times().idle - idled


def locked(line: list[object], scratch: Path) -> tuple[float, float]:
    """The seconds for which the main process holds Python's lock, and those of all its workers together.

    With more workers than cores, time spent waiting for a core would count as well."""
    spy = ["py-spy", "record", "--gil", "--subprocesses", "--nonblocking", "--format", "raw", "-o", scratch / "stacks"]
    subprocess.run(list(map(str, [*spy, "--rate", SAMPLES_A_SECOND, "--", *line])), capture_output=True, check=False)
    held = Counter[bool]()
    for stack in (scratch / "stacks").read_text().splitlines():
        is_worker = len(re.findall(r"process \d+:", stack)) > 1
        held[is_worker] += int(stack.rpartition(" ")[2])
    return held[False] / SAMPLES_A_SECOND, held[True] / SAMPLES_A_SECOND


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("clip", type=Path)
    arguments, rows = parser.parse_args(), list[Row]()
    with tempfile.TemporaryDirectory() as folder:
        line = [*COMMAND, "correct", arguments.clip, "-o", Path(folder, "out.mp4"), "--overwrite", "--device", "cpu"]
        line += ["--codec", "h264", "--preset", "veryfast", "--crf", "18"]
        for flags in ([], ["--stabilise", "smooth"]):
            seconds, alone = idle([*line, *flags])
            main, workers = locked([*line, *flags], Path(folder))
            figures = {"seconds": seconds, "one core": alone, "main's lock": main, "workers' locks": workers}
            rows.append({"flags": " ".join(flags) or "none", **figures})
    show("Serial seconds", rows)
