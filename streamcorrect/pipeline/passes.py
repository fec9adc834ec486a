"""The quick pass over a recording's keyframes."""

from collections.abc import Callable
from contextlib import closing

from streamcorrect.analysis.lookout import BATCH, with_passers_by
from streamcorrect.analysis.series import Series
from streamcorrect.analysis.visits import keyframe_visits
from streamcorrect.lens.footage import LensChoice
from streamcorrect.lens.graphics import is_graphics
from streamcorrect.pipeline.analysis import KeyframePass
from streamcorrect.pipeline.instruments import Instruments
from streamcorrect.pipeline.needs import Needs
from streamcorrect.pipeline.recording import Recording
from streamcorrect.threads import prefetch

Progress = Callable[[int, int | None], None]  # frames done, and the total where it is known; raise to cancel

_CLOSEST_KEYFRAMES = 0.45  # seconds; nearer ones cost as much as decoding every frame


class EditFoundError(Exception):
    """The video is not one take from one camera, so one lens may not suit all of it."""


def keyframe_pass(
    recording: Recording, instruments: Instruments, lens: LensChoice, needs: Needs, relaxes: bool, watches: bool
) -> KeyframePass | None:
    """Observe people and lines at keyframes, or return None if there is nothing to do.

    With `watches`, the first cut or graphics raises `EditFoundError`. For `relaxes`, see `Series`."""
    if not (needs.people or needs.lines or watches):
        return None
    people = Series(instruments.observer(Needs(people=True)), relaxes) if needs.people else None
    lines = Series(instruments.observer(Needs(lines=True), fine=True)) if needs.lines else None
    start, end = recording.observed
    instruments.expect(Needs(people=needs.people), end - start)
    seconds, starts = instruments.interval(Needs()), []
    with closing(recording.keyframe_intervals(max(0.9 * seconds, _CLOSEST_KEYFRAMES))) as intervals:
        for visit in keyframe_visits(intervals, seconds, [shot.start for shot in lens.shots]):
            starts += [visit.frame.time] * visit.begins_shot
            if watches and (len(starts) > 1 or is_graphics(visit.frame.picture, instruments.footage)):
                raise EditFoundError
            for series in filter(None, (people, lines)):
                series.add(visit)
    observed = people.observations if people else None
    if observed and (lookout := instruments.lookout(Needs(people=True))):
        with closing(recording.frames()) as frames, prefetch(frames, BATCH, "decode") as decoded:
            observed = with_passers_by(observed, decoded, lookout)
    return KeyframePass(tuple(starts[1:]), observed, lines.observations if lines else None)
