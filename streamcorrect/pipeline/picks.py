"""Following something that is no person. That depends on what was picked, so it is never part of a saved analysis."""

from bisect import bisect_right
from contextlib import closing
from dataclasses import replace
from math import inf

from streamcorrect.analysis.picking import Picker, cell_at
from streamcorrect.analysis.visits import Visit
from streamcorrect.lens.footage import ROUNDING
from streamcorrect.networks.student import Student
from streamcorrect.pipeline.analysis import Analysis, FramePass, Observations
from streamcorrect.pipeline.instruments import student_threads
from streamcorrect.pipeline.recording import Recording
from streamcorrect.settings import Settings


def with_picks(analysis: Analysis, recording: Recording, settings: Settings, origin: float) -> Analysis:
    """Return the analysis with whatever `follow_at` points to as the subject of its shot, or of its range. The clip
    begins `origin` seconds into the analysis."""
    spans = [(-inf, inf), *((origin + span.start, origin + span.until) for span in settings.range)]
    is_own = [True, *("follow_at" in span.overrides for span in settings.range)]
    for own, (start, end), picks in zip(settings.at_any_time, spans, is_own, strict=True):
        if picks and own.follow_at and (dense := analysis.frame_pass) and dense.subjects:
            pick = (origin + own.follow_at[0], *own.follow_at[1:])
            found = _subjects(dense, recording, settings, pick, origin - recording.starts[recording.path])
            subjects = tuple(
                new if start <= new.time < end else old for old, new in zip(dense.subjects, found, strict=True)
            )
            analysis = replace(analysis, frame_pass=replace(dense, subjects=subjects))
    return analysis


def _subjects(
    dense: FramePass, recording: Recording, settings: Settings, pick: tuple[float, float, float], delay: float
) -> Observations:
    """Read the picked shot again, unless a person was picked. The analysis's clock is ahead by `delay`."""
    people = dense.subjects or ()
    shot = bisect_right(dense.cuts, pick[0] + ROUNDING)
    start, end = (-inf, *dense.cuts, inf)[shot : shot + 2]
    due = [seen.time for seen in people if start - ROUNDING <= seen.time < end - ROUNDING][::-1]
    nearest = min(people, key=lambda seen: abs(seen.time - pick[0])).unpacked().people
    if not due or (nearest is not None and nearest[cell_at(nearest, *pick[1:])] > 0.5):
        return people
    picker, first = Picker(Student(settings.weights, student_threads()), recording.footage, pick), due[-1]
    with closing(recording.frames_from(first - delay)) as frames:
        for frame in frames:
            if frame.time + delay + ROUNDING >= due[-1]:
                time = due.pop()
                picker.add(Visit(frame._replace(time=time), begins_shot=time == first))
            if not due:
                break
    return picker.merged(people)
