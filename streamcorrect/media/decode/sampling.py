"""Samples frames from all over a clip, at a bounded cost, for finding its lens."""

from collections.abc import Iterator
from itertools import islice
from pathlib import Path

import av
import numpy as np

from streamcorrect.media.decode.opening import open_video, stated_frames
from streamcorrect.media.picture import Picture, from_frame, to_planar

Keyframes = dict[int, av.VideoFrame]  # one file's decoded keyframes, by their stored timestamps

PLACES = 12  # how many places in a clip the runs are taken from
_SHARE = 1 / 8  # share of a clip's frames to decode, within the bounds on pixels and frames below
_PIXELS, _FRAMES = (72 * 1920 * 1080, 288 * 1920 * 1080), (24, 360)
_SHORTEST_RUN = 12  # frames; enough for a camera's motion to reveal its lens


def sample_runs(path: Path, kept: Keyframes | None = None, places: int = PLACES) -> Iterator[Iterator[Picture]]:
    """Yield runs of consecutive frames, spread over the clip, each starting at a keyframe.

    Where frames are costly to decode, some runs are the keyframe alone. Read each run before taking the next. Keyframes
    cost the most to decode, so each run's keyframe is saved in `kept`.
    """
    with open_video(path) as (container, video):
        video.codec_context.thread_type = "AUTO"
        times = _keyframe_times(container, video, places)
        lengths = _run_lengths(_frame_budget(container, video), len(times))
        for index, time in enumerate(times):
            try:
                if time is not None:
                    container.seek(time, stream=video)
            except av.FFmpegError:
                return
            stop = times[index + 1] if index + 1 < len(times) else None
            yield _pictures(islice(_frames(container, video, stop, lengths[index]), lengths[index]), kept)


def _frame_budget(container: av.container.InputContainer, video: av.VideoStream) -> int:
    area = max(1, video.codec_context.width * video.codec_context.height)
    frames = stated_frames(container, video)
    return int(np.clip(np.clip(_SHARE * frames * area, *_PIXELS) / area, *_FRAMES))


def _run_lengths(budget: int, count: int) -> list[int]:
    spare = max(budget - count, 0)
    long = min(max(spare // (_SHORTEST_RUN - 1), 1), count)
    chosen = {count * (2 * place + 1) // (2 * long) for place in range(long)}
    return [1 + spare // long if index in chosen else 1 for index in range(count)]


def _keyframe_times(container: av.container.InputContainer, video: av.VideoStream, most: int) -> list[int | None]:
    if not container.duration or not video.time_base:
        return [None]
    start, length = video.start_time or 0, int(container.duration / av.time_base / video.time_base)
    found = set()
    try:
        for place in range(most):
            container.seek(start + length * (2 * place + 1) // (2 * most), stream=video)
            found.add(next(container.demux(video)).pts)
    except (av.FFmpegError, StopIteration):
        pass
    return [*sorted(time for time in found if time is not None)] or [start]


def _pictures(run: Iterator[av.VideoFrame], kept: Keyframes | None) -> Iterator[Picture]:
    for index, frame in enumerate(run):
        if kept is not None and not index and frame.key_frame and frame.pts is not None:
            kept[frame.pts] = frame
        yield from_frame(to_planar(frame))


def _frames(
    container: av.container.InputContainer, video: av.VideoStream, stop: int | None, count: int
) -> Iterator[av.VideoFrame]:
    try:
        for packet in _packets(container, video, count):
            for frame in video.codec_context.decode(packet):
                if stop is not None and frame.pts is not None and frame.pts >= stop:
                    return
                yield frame
    except av.FFmpegError:
        return  # damage is reported by the pass that corrects the clip


def _packets(
    container: av.container.InputContainer, video: av.VideoStream, count: int
) -> Iterator["av.Packet[av.VideoStream] | None"]:
    """Yield packets until `count` have passed from the next keyframe on, and then None to flush the decoder. Given
    more, the decoder would work several frames ahead for nothing."""
    fed = 0
    for packet in container.demux(video):
        yield packet
        fed += bool(fed or packet.is_keyframe)
        if fed == count:
            yield None
            return
