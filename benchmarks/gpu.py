"""The GPU path's agreement with the CPU's, and its speed beside it. `--device cpu` runs the same code with no GPU."""

import argparse
import subprocess
import tempfile
import time
from functools import partial
from itertools import cycle, islice
from pathlib import Path

import av
import numpy as np
import torch
from common import COMMAND, FOV, HD, UHD, milliseconds, show, write_selfie

from streamcorrect import Corrector
from streamcorrect.gpu.checks import people_difference, resampler_difference, working_tuning
from streamcorrect.media.encode import hardware
from streamcorrect.networks.student import SHIPPED_STUDENT, Student
from streamcorrect.pipeline.devices import CPU, Device, working_devices
from streamcorrect.research.evaluation.tables import Row

LENS = f"fisheye:{FOV}"


def label(device: Device) -> str:
    return f"{device.kernel}, {device.name}"


def decoded(clip: Path) -> list[av.VideoFrame]:
    with av.open(str(clip)) as container:
        return list(container.decode(video=0))


def agreement(devices: list[Device], frames: list[av.VideoFrame]) -> None:
    def meshes(device: Device, live: bool) -> np.ndarray:
        corrector = Corrector(HD, lens=LENS, device=device)
        return np.array([corrector.mesh for _ in (map(corrector, frames) if live else corrector.stream(frames))])

    where = torch.device(devices[0].name)
    if not (tuning := working_tuning(SHIPPED_STUDENT, where)):
        raise SystemExit(f"The student does not match the CPU's on {where}")
    rows: list[Row] = [{"what": f"{label(d)}: most codes", "off by": resampler_difference(d.resample)} for d in devices]
    rows.append({"what": f"masks, {tuning}: share", "off by": people_difference(Student(), where, tuning)})
    for live in (False, True):
        gaps = np.linalg.norm(meshes(devices[0], live) - meshes(CPU, live), axis=-1)
        rows.append({"what": f"a pan, {'live' if live else 'streamed'}: RMS px", "off by": np.sqrt((gaps**2).mean())})
    show("Against the CPU path", rows)


def speed(device: Device, frames: list[av.VideoFrame], count: int) -> Row:
    corrector = Corrector((frames[0].width, frames[0].height), lens=LENS, device=device)
    looped, times, waits = list(islice(cycle(frames), count)), np.arange(count) / 30, []
    whole = milliseconds(lambda: sum(1 for _ in corrector.stream(looped, times)), 1)
    for frame, at in zip(looped, times, strict=True):
        began = time.perf_counter()
        corrector(frame, at)
        waits.append(1000 * (time.perf_counter() - began))
    median, slow = np.percentile(waits[count // 10 :], [50, 95])
    facts = {"stream, fps": 1000 * count / whole, "one live frame, median ms": median, "p95 ms": slow}
    return {"size": f"{frames[0].height}p", "path": label(device), **facts}


def files(device: str, clip: Path) -> None:
    line = [*COMMAND, "correct", clip, "-o", clip.with_name("out.mp4"), "--overwrite", "--lens", LENS, "--device"]
    rows: list[Row] = []
    for name in dict.fromkeys([device, "cpu"]):
        run = partial(subprocess.run, [*line, name], check=True, capture_output=True)
        rows.append({"--device": name, "seconds": milliseconds(run, 1) / 1000})
    codecs = f"hardware decoder {hardware.decoder_for(clip) is not None}, encoder {hardware.encoders_of('h264')}"
    show(f"1080p file to file, whole process; {codecs}", rows)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="cuda", choices=("cuda", "mps", "cpu"))
    parser.add_argument("--frames", type=int, default=600)
    options = parser.parse_args()
    if not (working := list(working_devices(options.device))):
        raise SystemExit(f"No kernel matches the CPU's on {options.device}")
    print(torch.cuda.get_device_name() if options.device == "cuda" else options.device, "PyTorch", torch.__version__)
    with tempfile.TemporaryDirectory() as folder:
        hd = decoded(write_selfie(Path(folder, "hd.mp4"), HD, min(options.frames, 60)))
        agreement(working, hd)
        uhd = decoded(write_selfie(Path(folder, "uhd.mp4"), UHD, min(options.frames, 8), distinct=4))
        rates = [speed(path, clip, options.frames) for clip in (hd, uhd) for path in (*working, CPU)]
        show("With the student, from and to frames in the CPU's memory, codecs aside", rates)
        files(options.device, write_selfie(Path(folder, "long.mp4"), HD, options.frames))
