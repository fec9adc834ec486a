"""Speed, memory and picture quality, beside peers in the same run. Needs ffmpeg on PATH, and an idle machine."""

import argparse
import re
import statistics
import subprocess
import tempfile
import time
from functools import partial
from pathlib import Path

import av
import cv2
import numpy as np
from common import COMMAND, FOV, HD, UHD, milliseconds, show, write_selfie

from streamcorrect import Corrector, Lens, LensChoice, Settings, find_lens
from streamcorrect.driver import Driver
from streamcorrect.evaluation.tables import Row
from streamcorrect.lens.footage import Footage
from streamcorrect.media.picture import from_frame
from streamcorrect.networks.student import Student
from streamcorrect.plan.summary import Summary
from streamcorrect.sample.courtyard import Courtyard
from streamcorrect.views.perspective import crop, mesh_nodes
from streamcorrect.warp.resample import resample

FFMPEG = ["ffmpeg", "-nostdin", "-v", "error", "-y"]
LENS = Lens.fisheye(HD, FOV)
GIVEN = ["--lens", f"fisheye:{FOV}"]
OURS = ["--overwrite", "--codec", "h264", "--crf", "18", "--device", "cpu"]


def filters() -> dict[str, tuple[str, Lens]]:
    """FFmpeg's filters for the lens, and the perspective view that each aims at."""
    view, (across, down, _) = crop(LENS, HD), LENS.field_of_view()
    flat = Lens.rectilinear(HD, view.diagonal_fov)
    v360 = f"v360=fisheye:flat:ih_fov={across}:iv_fov={down}:h_fov={{}}:v_fov={{}}:w=1920:h=1080:interp=cubic"
    # lenscorrection cannot zoom, so its view is narrower.
    radii, focal = np.linspace(0.01, 1, 100), LENS.focal[0] / np.hypot(*HD) * 2
    k = np.linalg.lstsq(np.c_[radii**3, radii**5], focal * np.arctan(radii / focal) - radii)[0]
    unzoomed = Lens.rectilinear(HD, 2 * np.degrees(np.arctan(1 / focal)))
    return {
        "v360 cubic": (v360.format(*flat.field_of_view()), flat),
        "lenscorrection bilinear": (f"lenscorrection=k1={k[0]}:k2={k[1]}:i=bilinear", unzoomed),
    }


def files(options: argparse.Namespace, scratch: Path) -> None:
    clip, output = write_selfie(scratch / "hd.mp4", HD, options.frames), scratch / "out.mp4"
    encoder = ["-c:v", "libx264", "-preset", "veryfast", "-crf", "18", output]
    ours = [*COMMAND, "correct", clip, "-o", output, *OURS, "--preset", "veryfast"]
    lines = {"plain transcode": [*FFMPEG, "-i", clip, *encoder]}
    lines |= {name: [*FFMPEG, "-i", clip, "-vf", graph, *encoder] for name, (graph, _) in filters().items()}
    lines |= {"ours, lens only": [*ours, *GIVEN, "--people", "off"], "ours, with people": [*ours, *GIVEN]}
    lines |= {"ours, no flags": ours, "ours, rectangle": [*ours, *GIVEN, "--frame", "rectangle"]}
    seconds: dict[str, list[float]] = {name: [] for name in lines}
    for _ in range(options.turns):
        for name, line in lines.items():
            began = time.perf_counter()
            subprocess.run(line, check=True, capture_output=True)
            seconds[name].append(time.perf_counter() - began)
    fps = {name: options.frames / statistics.median(times) for name, times in seconds.items()}
    peers = {"share of a transcode": fps["plain transcode"], "× v360": fps["v360 cubic"]}
    rows: list[Row] = [
        {"1080p": name, "fps": rate, **{peer: rate / theirs for peer, theirs in peers.items()}}
        for name, rate in fps.items()
    ]
    show("File to file, whole process, x264 veryfast", rows)
    estimate = milliseconds(lambda: find_lens(clip), 1) / 1000
    asking = milliseconds(lambda: subprocess.run([*COMMAND, "--help"], check=True, capture_output=True), 5) / 1000
    show("Waiting", [{"for": "the lens of that clip", "seconds": estimate}, {"for": "--help", "seconds": asking}])


def quality(options: argparse.Namespace, scratch: Path) -> None:
    def exact(lens: Lens) -> np.ndarray:
        picture = cv2.cvtColor(Courtyard(lens.scaled(UHD)).view(20, 8), cv2.COLOR_RGB2GRAY)
        return cv2.resize(picture, HD, interpolation=cv2.INTER_AREA)

    source, rows = exact(LENS), []
    ours = Corrector(HD, lens=LENS, people="off", device="cpu")
    result = ours(source)
    focal = (HD[0] - 1) / 2 / crop(LENS, HD).reach[0]
    flat = Lens.rectilinear(HD, 2 * np.degrees(np.arctan(np.hypot(*HD) / 2 / focal)))
    rows.append({"method": "ours", "PSNR, dB": cv2.PSNR(result, exact(flat))})
    for name, (graph, lens) in filters().items():
        raw = ["-f", "rawvideo", "-pix_fmt", "gray"]
        line = [*FFMPEG, *raw, "-s", "1920x1080", "-i", "-", "-vf", graph, *raw, "-"]
        result = np.frombuffer(
            subprocess.run(line, input=source.tobytes(), capture_output=True, check=True).stdout, np.uint8
        )
        rows.append({"method": name, "PSNR, dB": cv2.PSNR(result.reshape(source.shape), exact(lens))})
    show("Against an exactly rendered view, before encoding", rows)


def resampler(options: argparse.Namespace, scratch: Path) -> None:
    def remap(source: list[np.ndarray], target: list[np.ndarray], mesh: np.ndarray) -> None:
        luma = cv2.resize(mesh, source[0].shape[::-1])
        chroma = cv2.resize(mesh / 2, source[1].shape[::-1])
        for plane, result, where in zip(source, target, (luma, chroma, chroma), strict=True):
            cv2.remap(plane, where, None, cv2.INTER_CUBIC, result, cv2.BORDER_REPLICATE)

    rows: list[Row] = []
    for size in (HD, UHD):
        source, target = (from_frame(av.VideoFrame(*size, "yuv420p")) for _ in range(2))
        for plane in source.planes:
            plane.samples[:] = np.random.default_rng(0).integers(256, size=plane.samples.shape)
        mesh = crop(lens := LENS.scaled(size), size).mesh(lens, mesh_nodes(size)).astype(np.float32)
        planes = ([plane.samples for plane in picture.planes] for picture in (source, target))
        theirs = milliseconds(partial(remap, *planes, mesh))
        ours = milliseconds(partial(resample, source, target, mesh))
        rows.append(
            {"4:2:0": f"{size[1]}p", "ours, ms": ours, "cv2.remap and its maps, ms": theirs, "× faster": theirs / ours}
        )
    show("The resampler, bicubic, on all cores", rows)


def stages(options: argparse.Namespace, scratch: Path) -> None:
    def driver(**settings: str) -> Driver:
        return Driver(Footage(HD), LensChoice(LENS, "given", ""), Settings.of(device="cpu", **settings))

    threads, courtyard, student = cv2.getNumThreads(), Courtyard(LENS), Student()
    cv2.setNumThreads(1)
    rgb = courtyard.with_person(courtyard.view(20, 5), 42)[0]
    look = partial(driver().observer(), from_frame(av.VideoFrame.from_ndarray(rgb).reformat(format="yuv420p")), 0, True)
    fits = {"student": driver(), "teacher": driver(people="teacher", detector="builtin")}
    fits |= {"rectangle": driver(people="off", frame="rectangle")}
    work = {
        "finding people: the network": partial(student.people, cv2.resize(rgb, student.input_size(16 / 9))),
        "a whole look at 1080p, with lines": look,
        **{f"fitting a mesh: {name}": partial(one.fitter, Summary().plus(look()), LENS) for name, one in fits.items()},
    }
    show("On one CPU thread", [{"stage": name, "ms": milliseconds(job, 7)} for name, job in work.items()])
    cv2.setNumThreads(threads)


def memory(options: argparse.Namespace, scratch: Path) -> None:
    def peak(line: list[object]) -> float:
        # A child's ru_maxrss starts at its parent's, so Linux's own high-water mark is read as it runs.
        process, most = subprocess.Popen(list(map(str, line)), stderr=subprocess.DEVNULL), 0
        while process.poll() is None:
            found = re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{process.pid}/status").read_text())
            most = int(found[1]) if found else most
            time.sleep(0.02)
        assert process.returncode == 0
        return most * 1024 / 1e9

    # The short clip is long enough to fill the look-ahead, the queues and the encoder.
    short, long = write_selfie(scratch / "uhd.mp4", UHD, 120, "yuv420p10le", distinct=3), scratch / "long.mp4"
    subprocess.run([*FFMPEG, "-stream_loop", "9", "-i", short, "-c", "copy", long], check=True)
    output, fast = scratch / "out.mp4", ["-preset", "ultrafast", "-crf", "18"]
    peaks = {"plain transcode, 120 frames": peak([*FFMPEG, "-i", short, "-c:v", "libx264", *fast, output])}
    for count, clip in ((120, short), (1200, long)):
        peaks[f"ours, {count} frames"] = peak([*COMMAND, "correct", clip, "-o", output, *OURS, *GIVEN, *fast])
    show("Peak memory, 4K 10-bit, default settings", [{"run": name, "GB": value} for name, value in peaks.items()])


PARTS = {part.__name__: part for part in (resampler, stages, quality, files, memory)}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"of {', '.join(PARTS)}; default all")
    parser.add_argument("--frames", type=int, default=600)
    parser.add_argument("--turns", type=int, default=3)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        for name in arguments.parts or PARTS:
            PARTS[name](arguments, Path(folder))
