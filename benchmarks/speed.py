"""Speed, memory and picture quality, beside peers in the same run. Needs ffmpeg on PATH, and an idle machine."""

import argparse
import statistics
import subprocess
import tempfile
import time
from functools import partial
from itertools import cycle
from pathlib import Path

import av
import cv2
import numpy as np
from common import COMMAND, FOV, HD, UHD, milliseconds, selfie_views, show, watched, write_selfie

from streamcorrect import Corrector, Lens, LensChoice, Settings, find_lens
from streamcorrect.analysis.records import Observation
from streamcorrect.lens.footage import Footage
from streamcorrect.media.picture import from_frame
from streamcorrect.networks.student import Student
from streamcorrect.pipeline.instruments import Instruments
from streamcorrect.pipeline.needs import Needs
from streamcorrect.plan.planner import Planner
from streamcorrect.plan.summary import Summary
from streamcorrect.research.evaluation.tables import Row
from streamcorrect.sample.courtyard import Courtyard
from streamcorrect.views.perspective import crop, mesh_nodes
from streamcorrect.warp.resample import resample

Line = list[object]

FFMPEG = ["ffmpeg", "-nostdin", "-v", "error", "-y"]
LENS = Lens.fisheye(HD, FOV)
GIVEN = ["--lens", f"fisheye:{FOV}"]
X264 = ["-c:v", "libx264", "-preset", "veryfast", "-crf", "18", "out.mp4"]
OURS = ["-o", "out.mp4", "--overwrite", "--codec", "h264", "--crf", "18", "--device", "cpu"]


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


def seconds_of(runs: dict[str, list[Line]], turns: int, scratch: Path) -> dict[str, float]:
    """The median of each run of commands. They take turns, so that a busy minute slows all alike."""
    seconds: dict[str, list[float]] = {name: [] for name in runs}
    for _ in range(turns):
        for name, lines in runs.items():
            began = time.perf_counter()
            for line in lines:
                subprocess.run(list(map(str, line)), check=True, capture_output=True, cwd=scratch)
            seconds[name].append(time.perf_counter() - began)
    return {name: statistics.median(times) for name, times in seconds.items()}


def beside(seconds: dict[str, float], frames: int, peer: str) -> list[Row]:
    return [{"run": name, "fps": frames / taken, f"× {peer}": seconds[peer] / taken} for name, taken in seconds.items()]


def selfie_file(options: argparse.Namespace, scratch: Path) -> Path:
    clip = scratch / "hd.mp4"
    return clip if clip.exists() else write_selfie(clip, HD, options.frames)


def files(options: argparse.Namespace, scratch: Path) -> None:
    clip = selfie_file(options, scratch)
    ours = [*COMMAND, "correct", clip, *OURS, "--preset", "veryfast"]
    runs = {"transcode": [[*FFMPEG, "-i", clip, *X264]]}
    runs |= {name: [[*FFMPEG, "-i", clip, "-vf", graph, *X264]] for name, (graph, _) in filters().items()}
    runs |= {"lens only": [[*ours, *GIVEN, "--people", "off"]], "with people": [[*ours, *GIVEN]], "no flags": [ours]}
    show("1080p, x264 veryfast", beside(seconds_of(runs, options.turns, scratch), options.frames, "transcode"))
    runs = {frame: [[*ours, *GIVEN, "--end", "10", "--frame", frame]] for frame in ("crop", "rectangle")}
    show("Its first ten seconds", beside(seconds_of(runs, options.turns, scratch), min(options.frames, 300), "crop"))
    estimate = milliseconds(lambda: find_lens(clip), 1) / 1000
    asking = milliseconds(lambda: subprocess.run([*COMMAND, "--help"], check=True, capture_output=True), 5) / 1000
    show("Waiting", [{"for": "the lens of that clip", "seconds": estimate}, {"for": "--help", "seconds": asking}])


def stabilised(options: argparse.Namespace, scratch: Path) -> None:
    clip, v360 = selfie_file(options, scratch), filters()["v360 cubic"][0]
    detect = [*FFMPEG, "-i", clip, "-vf", "vidstabdetect", "-f", "null", "-"]
    transform = [*FFMPEG, "-i", clip, "-vf", f"vidstabtransform=interpol=bicubic,{v360}", *X264]
    ours = [*COMMAND, "correct", clip, *OURS, "--preset", "veryfast", "--stabilise", "smooth"]
    seconds = seconds_of({"vid.stab and v360": [detect, transform], "ours": [ours]}, 1, scratch)
    show("Stabilised", beside(seconds, options.frames, "vid.stab and v360"))


def hevc(options: argparse.Namespace, scratch: Path) -> None:
    clip, count = scratch / "hevc.mp4", 60
    x265 = ["-c:v", "libx265", "-preset", "faster", "-crf", "18"]
    subprocess.run(
        [*FFMPEG, "-i", uhd_file(scratch), "-frames", str(count), *x265, clip], check=True, capture_output=True
    )
    runs = {
        "transcode": [[*FFMPEG, "-i", clip, *x265, "out.mp4"]],
        "no flags": [[*COMMAND, "correct", clip, "-o", "out.mp4", "--overwrite"]],
    }
    show("4K 10-bit HEVC", beside(seconds_of(runs, 1, scratch), count, "transcode"))


def frames(options: argparse.Namespace, scratch: Path) -> None:
    views, corrector = selfie_views(HD), Corrector(HD, lens=LENS, bgr=True, device="cpu")
    corrector(views[0])
    maps = cv2.convertMaps(cv2.resize(corrector.mesh.astype(np.float32), HD), None, cv2.CV_16SC2)
    calls = {"cv2.remap, bicubic": lambda view: cv2.remap(view, *maps, cv2.INTER_CUBIC), "corrector(frame)": corrector}
    rows: list[Row] = []
    for name, call in calls.items():
        times = [milliseconds(partial(call, views[index % len(views)]), 0) for index in range(1, options.frames)]
        rows.append({"call": name, "mean, ms": statistics.mean(times), "worst, ms": max(times)})
    show("1080p BGR with people, as fast as they will go, after the first", rows)


def maps(options: argparse.Namespace, scratch: Path) -> None:
    count = 120
    export = [*COMMAND, "export", write_selfie(scratch / "short.mp4", HD, count), *GIVEN, "--stabilise", "smooth"]
    seconds = seconds_of({"ours": [[*export, "--stmap", "-o", "map.exr"]]}, 1, scratch)["ours"]
    sizes = [path.stat().st_size / 1e6 for path in scratch.rglob("*.exr")]
    show("A moving ST-map at 1080p", [{"fps": len(sizes) / seconds, "MB a frame": statistics.mean(sizes)}])


def uhd_file(scratch: Path) -> Path:
    """Long enough to fill the queues and the encoder."""
    clip = scratch / "uhd.mp4"
    return clip if clip.exists() else write_selfie(clip, UHD, 120, "yuv420p10le", distinct=7)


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
    def planner(**settings: str) -> Planner:
        return Planner(Footage(HD), LensChoice(LENS, "given", ""), Settings.of(device="cpu", **settings))

    threads, courtyard, student = cv2.getNumThreads(), Courtyard(LENS), Student()
    cv2.setNumThreads(1)
    rgb = courtyard.with_person(courtyard.view(20, 5), 42)[0]
    observer = Instruments(Footage(HD), planner().lens, planner().settings).observer(Needs(people=True))
    views = [np.roll(rgb, 4 * shift, axis=0) for shift in range(20)]  # more than the student remembers
    pictures = cycle([from_frame(av.VideoFrame.from_ndarray(view).reformat(format="yuv420p")) for view in views])
    thumbnails = cycle([cv2.resize(view, student.input_size(16 / 9)) for view in views])

    def observe() -> Observation:
        return observer(next(pictures), 0, True)

    fits = {"student": planner(), "teacher": planner(people="teacher", detector="builtin")}
    fits |= {"rectangle": planner(people="off", frame="rectangle")}
    work = {
        "finding people: the network": lambda: student.people(next(thumbnails)),
        "a whole observation at 1080p, with lines": observe,
        **{
            f"fitting a mesh: {name}": partial(one.fit.__wrapped__, Summary().plus(observe()), LENS)
            for name, one in fits.items()
        },
    }
    show("On one CPU thread", [{"stage": name, "ms": milliseconds(job, 7)} for name, job in work.items()])
    cv2.setNumThreads(threads)


def memory(options: argparse.Namespace, scratch: Path) -> None:
    def peak(line: Line) -> float:
        samples = watched(line, lambda process: process.memory_info().rss)
        return max(sum(sample.values()) for sample in samples) / 1e9

    short, long = uhd_file(scratch), scratch / "long.mp4"
    subprocess.run([*FFMPEG, "-stream_loop", "4", "-i", short, "-c", "copy", long], check=True)
    output, fast = scratch / "out.mp4", ["-preset", "ultrafast", "-crf", "18"]
    peaks = {"plain transcode, 120 frames": peak([*FFMPEG, "-i", short, "-c:v", "libx264", *fast, output])}
    for count, clip in ((120, short), (600, long)):
        peaks[f"ours, {count} frames"] = peak([*COMMAND, "correct", clip, *OURS, "-o", output, "--preset", "ultrafast"])
    show("Peak memory, 4K 10-bit, default settings", [{"run": name, "GB": value} for name, value in peaks.items()])


PARTS = {part.__name__: part for part in (resampler, stages, quality, frames, files, stabilised, maps, hevc, memory)}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"of {', '.join(PARTS)}; default all")
    parser.add_argument("--frames", type=int, default=600)
    parser.add_argument("--turns", type=int, default=3)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        for name in arguments.parts or PARTS:
            PARTS[name](arguments, Path(folder))
