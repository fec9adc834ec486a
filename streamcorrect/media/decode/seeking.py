"""Reads an indexed file out of order. Damage is skipped, since the pass that corrects the clip reports it."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from itertools import chain
from pathlib import Path
from queue import Empty, SimpleQueue
from typing import NamedTuple, TypeAlias, cast

import av
from av.container import InputContainer

from streamcorrect.media.decode.opening import open_video
from streamcorrect.media.decode.sampling import Keyframes
from streamcorrect.threads import cores, parallel_map

Packet: TypeAlias = "av.Packet[av.VideoStream]"

SEEKABLE = ("mov", "matroska")  # in other containers a seek may miss its keyframe, and the clock may restart
_MOST_DECODERS = 6  # more decoders would only wait for the observations
_PREFETCHED_PIXELS = 6 * 1920 * 1080


class Spacing(NamedTuple):
    """Seconds between the keyframes that are taken. They are at least the `usual` apart. Where that would leave a gap
    as long as the `most`, they may be as near as the `least`."""

    least: float
    usual: float
    most: float


def frames_from(video: av.VideoStream, ticks: int) -> Iterator[av.VideoFrame]:
    """Yield frames from the keyframe at or before the stored timestamp `ticks`."""
    for packet in _packets(video, ticks, backward=True):
        yield from _decoded(video, packet)


def nearest_keyframe(video: av.VideoStream, ticks: int) -> int | None:
    """Return the stored timestamp of the keyframe that is nearest to this one."""
    around = (next(_packets(video, ticks, backward), None) for backward in (True, False))
    found = (packet.pts for packet in around if packet is not None and packet.is_keyframe and packet.pts is not None)
    return min(found, key=lambda pts: abs(pts - ticks), default=None)


@contextmanager
def keyframes(path: Path, after: int, spacing: Spacing, known: Keyframes) -> Iterator[Iterator[av.VideoFrame]]:
    """Yield some keyframes later than the stored timestamp `after`. Those in `known` are taken out of it, and the rest
    are decoded in parallel."""
    with open_video(path) as (_, index), ExitStack() as decoders:
        idle: SimpleQueue[av.VideoStream] = SimpleQueue()

        def decoded(packet: Packet) -> list[av.VideoFrame]:
            if packet.pts is not None and (frame := known.pop(packet.pts, None)):
                return [frame]
            try:
                video = idle.get_nowait()
            except Empty:
                video = decoders.enter_context(open_video(path))[1]
            frames = _decoded(video, packet) + _decoded(video, None)
            video.codec_context.flush_buffers()
            idle.put(video)
            return frames[:1]

        threads = min(cores(), _MOST_DECODERS)
        pixels = index.codec_context.width * index.codec_context.height
        depth = max(threads, _PREFETCHED_PIXELS // max(pixels, 1280 * 720))
        with parallel_map(decoded, _key_packets(index, after, spacing), threads, depth, "keyframes") as results:
            yield chain.from_iterable(results)


def _key_packets(video: av.VideoStream, after: int, spacing: Spacing) -> Iterator[Packet]:
    least, usual, most = (round(seconds / float(video.time_base or 1)) for seconds in spacing)
    while True:
        onward = _timed_keys(_packets(video, after + usual, backward=False))
        found = next((key for key in onward if key[0] > after), None)
        if not found or found[0] - after >= most:
            earlier = next(_timed_keys(_packets(video, after + usual, backward=True)), None)
            found = earlier if earlier and earlier[0] - after >= max(least, 1) else found
        if not found:
            return
        after, packet = found
        yield packet


def _timed_keys(packets: Iterator[Packet]) -> Iterator[tuple[int, Packet]]:
    return ((packet.pts, packet) for packet in packets if packet.is_keyframe and packet.pts is not None)


def _packets(video: av.VideoStream, ticks: int, backward: bool) -> Iterator[Packet]:
    container = cast(InputContainer, video.container)
    with suppress(av.FFmpegError):
        container.seek(ticks, backward=backward, stream=video)
        yield from container.demux(video)


def _decoded(video: av.VideoStream, packet: "Packet | None") -> list[av.VideoFrame]:
    try:
        return video.codec_context.decode(packet)
    except av.FFmpegError:
        return []
