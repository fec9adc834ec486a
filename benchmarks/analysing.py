"""What an analysis of a clip costs, and what planning from it does: for a minute, and for an hour in one shot.

Those two are the clip's own measurements, repeated."""

import argparse
import tempfile
import time
import tracemalloc
from dataclasses import fields, replace
from pathlib import Path

import numpy as np
from common import show

from streamcorrect import Analysis, analyse
from streamcorrect.analysis.motion.measured import CameraMotion
from streamcorrect.pipeline.analysis import KeyframePass, Observations
from streamcorrect.research.evaluation.tables import Row

PLANS = {
    "no flags": {},
    "--frame rectangle": {"frame": "rectangle"},
    "--stabilise smooth --horizon": {"stabilise": "smooth", "horizon": True},
    "--size 9:16 --follow": {"size": "9:16", "follow": True},
}


def repeated(analysis: Analysis, seconds: float) -> Analysis:
    """Return its first shot, over and over for so long, with no cuts."""
    sparse, dense = analysis.keyframe_pass, analysis.frame_pass
    assert sparse and dense
    shot = dense.motion.shots[0]
    length = shot.times[-1] + shot.steps[-1]
    times = (shot.times + length * np.arange(seconds // length + 1)[:, None]).ravel()
    times = times[times < seconds]

    def again(observations: Observations | None) -> Observations:
        own = [seen for seen in observations or () if seen.time < length]
        every = (replace(seen, time=seen.time + start) for start in np.arange(0, seconds, length) for seen in own)
        return tuple(seen for seen in every if seen.time <= times[-1])

    values = {field.name: getattr(shot, field.name) for field in fields(shot)}
    rows = {name: value for name, value in values.items() if np.shape(value)[:1] == shot.times.shape}
    arrays = {name: np.resize(value, (len(times), *value.shape[1:])) for name, value in rows.items()}
    motion = CameraMotion((replace(shot, **arrays | {"times": times, "steps": np.resize(shot.steps, len(times) - 1)}),))
    return replace(
        analysis,
        chapters=(replace(analysis.chapters[0], duration=seconds),),
        span=(0, seconds),
        keyframe_pass=KeyframePass((), again(sparse.people), again(sparse.lines)),
        frame_pass=replace(dense, cuts=(), motion=motion, subjects=again(dense.subjects), downs=again(dense.downs)),
    )


def planning(analysis: Analysis, name: str) -> Row:
    settings = PLANS[name]
    analysis.plan(**settings)  # which imports the solvers and loads the networks
    minute, hour = repeated(analysis, 60), repeated(analysis, 3600)
    began = time.process_time()
    minute.plan(**settings)
    seconds = time.process_time() - began
    tracemalloc.start()
    hour.plan(**settings)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return {"plan": name, "a minute, s of CPU": seconds, "an hour, peak MB": peak / 1e6}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("clip", type=Path)
    began = time.process_time()
    analysis = analyse(parser.parse_args().clip)
    cost = (time.process_time() - began) / analysis.duration
    with tempfile.TemporaryDirectory() as folder:
        analysis.save(path := Path(folder, "clip.analysis"))
        size = path.stat().st_size / 1e6 * 60 / analysis.duration
    show("Analysing", [{"s of CPU for each second": cost, "MB a minute": size}])
    show("Planning", [planning(analysis, name) for name in PLANS])
