"""The quick pass over a recording's keyframes."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import closing

from streamcorrect.analysis.lookout import BATCH, with_passers_by
from streamcorrect.analysis.observer import Sight
from streamcorrect.analysis.packing import PackedObservation
from streamcorrect.analysis.series import Series
from streamcorrect.analysis.visits import Visit, keyframe_spacing, keyframe_visits
from streamcorrect.lens.footage import LensChoice
from streamcorrect.lens.graphics import is_graphics
from streamcorrect.pipeline.analysis import KeyframePass
from streamcorrect.pipeline.instruments import Instruments
from streamcorrect.pipeline.needs import Needs
from streamcorrect.pipeline.recording import Recording
from streamcorrect.threads import cores, parallel_map, prefetch

Progress = Callable[[int, int | None], None]  # frames done, and the total where it is known; raise to cancel
Unfinished = tuple[Series, Callable[[], PackedObservation]]

_QUEUED_PIXELS = 8 * 1920 * 1080  # in the frames that wait for each stage


class EditFoundError(Exception):
    """The video is not one take from one camera, so one lens may not suit all of it."""


def keyframe_pass(
    recording: Recording,
    instruments: Instruments,
    lens: LensChoice,
    needs: Needs,
    relaxes: bool,
    watches: bool,
    looks_ahead: bool,
) -> KeyframePass | None:
    """Observe people and lines at keyframes, or return None if there is nothing to do.

    With `watches`, the first cut or graphics raises `EditFoundError`. For `relaxes`, see `Series`. With
    `looks_ahead`, people are sought in many frames at once, even in those that turn out to be skipped."""
    if not (needs.people or needs.lines or watches):
        return None
    observer = instruments.observer(Needs(people=True)) if needs.people else None
    people = Series(observer, relaxes) if observer else None
    lines = Series(instruments.observer(Needs(lines=True), fine=True)) if needs.lines else None
    start, end = recording.observed
    instruments.expect(Needs(people=needs.people), end - start)
    seconds, starts = instruments.interval(Needs()), []

    def looked_at(visit: Visit) -> tuple[Visit, Sight | None]:
        if watches and is_graphics(visit.frame.picture, instruments.footage):
            raise EditFoundError
        return visit, observer.sight(visit.frame.picture) if observer and looks_ahead else None

    def begun(visits: Iterable[tuple[Visit, Sight | None]]) -> Iterator[Unfinished]:
        for visit, sight in visits:
            starts.extend([visit.frame.time] * visit.begins_shot)
            if watches and len(starts) > 1:
                raise EditFoundError
            for series, own_sight in ((people, sight), (lines, None)):
                if series and (finish := series.begin(visit, own_sight)):
                    yield series, finish

    width, height = instruments.footage.size
    depth = max(_QUEUED_PIXELS // max(width * height, 1920 * 1080), 1)
    threads = min(max(cores() // 2, 1), depth)
    with closing(recording.keyframe_intervals(keyframe_spacing(seconds))) as intervals:
        visits = keyframe_visits(intervals, seconds, [shot.start for shot in lens.shots])
        with (
            parallel_map(looked_at, visits, threads, depth, "look") as seen,
            parallel_map(lambda job: (job[0], job[1]()), begun(seen), threads, depth, "lines") as finished,
        ):
            for series, observation in finished:
                series.keep(observation)
    observed = people.observations if people else None
    if observed and (lookout := instruments.lookout(Needs(people=True))):
        with closing(recording.frames()) as frames, prefetch(frames, BATCH, "decode") as decoded:
            observed = with_passers_by(observed, decoded, lookout)
    return KeyframePass(tuple(starts[1:]), observed, lines.observations if lines else None)
