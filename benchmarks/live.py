"""A long live run with default settings: a looped file in, MPEG-TS over UDP out. Needs psutil, and an idle machine."""

import argparse
import json
import socket
import subprocess
import tempfile
import time
from pathlib import Path

import psutil
from common import COMMAND, show, write_selfie

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--height", type=int, default=720)
parser.add_argument("--seconds", type=float, default=600)
options = parser.parse_args()

with tempfile.TemporaryDirectory() as scratch, socket.socket(type=socket.SOCK_DGRAM) as receiver:
    clip = write_selfie(Path(scratch) / "live.mp4", (options.height * 16 // 9, options.height), 240)
    receiver.bind(("127.0.0.1", 0))
    flags = ["--loop", "--seconds", str(options.seconds), "--to", f"udp://127.0.0.1:{receiver.getsockname()[1]}"]
    process = psutil.Popen(
        [*COMMAND, "live", clip, *flags, "--port", "0", "--no-browser", "--json"], stdout=subprocess.PIPE
    )
    sizes = []
    for share in (0.25, 0.7):
        time.sleep(share * options.seconds)
        sizes.append(process.memory_info().rss / 1e6)
    state = json.loads(process.communicate()[0])

figures = {
    "fps": state["frames"] / options.seconds,
    "dropped, %": 100 * state["dropped"] / (state["frames"] + state["dropped"]),
    "decoded to sink, p95 ms": str(state["delay_p95_ms"]),
    "MB at a quarter and near the end": "{:.0f}, {:.0f}".format(*sizes),
}
show(f"Lens: {state['lens']}", [{"run": f"{options.height}p30 for {options.seconds:g} s", **figures}])
