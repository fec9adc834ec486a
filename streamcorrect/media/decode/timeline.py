"""One unbroken clock for all of a file's tracks, though the file's own may restart or leap."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from fractions import Fraction
from heapq import heappushpop
from math import ceil
from typing import Any, TypeAlias

import av
from av.container import InputContainer
from av.stream import Stream

from streamcorrect.media.decode.opening import BARE_STREAMS, kind_of
from streamcorrect.media.rationals import fraction_of

Packet: TypeAlias = "av.Packet[Any]"

BROADCAST = ("mpegts", "mpeg", "flv", "dhav", "ifv", "wtv", "ogg")  # their clocks start anywhere, and may leap
_INDEXED = ("mov", "avi", *BARE_STREAMS)  # their times are counted, so never go back
# In seconds:
_STEP_BACK = Fraction(1, 4)  # less is jitter
_LEAP = Fraction(10)  # less is a hole in the recording, which stays
_INTERLEAVE = 3  # how long the other tracks get to reach a break that one has met
_OVERLAP = Fraction(1, 10)  # of sound at a seam, that may be cut to keep the picture's beat


def origin_of(container: InputContainer) -> Fraction:
    """When the first picture or sound begins, by the file's own clock."""
    tracks = (*container.streams.video, *container.streams.audio)
    first = min((start_of(track) for track in tracks if track.start_time is not None), default=Fraction(0))
    return first if kind_of(container) in BROADCAST else max(first, Fraction(0))  # elsewhere, before 0 is not played


def start_of(track: Stream) -> Fraction:
    return (track.start_time or 0) * fraction_of(track.time_base or 0)


def span_of(packet: Packet) -> tuple[Fraction, Fraction] | None:
    """When the packet begins and ends, in seconds."""
    ticks = packet.dts if packet.pts is None else packet.pts
    if ticks is None or not packet.time_base:
        return None
    return ticks * packet.time_base, (ticks + (packet.duration or 0)) * packet.time_base


def with_content(packet: Packet, content: bytes) -> Packet:
    """A new packet with the same track, times and keyframe flag."""
    changed = av.Packet(content)
    for name in ("stream", "time_base", "pts", "dts", "duration", "is_keyframe"):
        setattr(changed, name, getattr(packet, name))
    return changed


def seam_offset(picture: Fraction, sounds: Iterable[Fraction], period: Fraction) -> Fraction:
    """The offset to add to the times of a piece that is appended.

    `picture` and `sounds` are the offsets with which each track would follow on exactly. The picture's is used, unless
    that would cut into the sound; then the picture waits for whole frames."""
    overlap = max(sounds, default=picture) - picture
    return picture + (ceil(overlap / period) * period if overlap > _OVERLAP else 0)


class DecodingClock:
    """Gives times by which packets are decoded before they are shown: their presentation times, sorted and delayed by
    the `depth` of the reordering."""

    def __init__(self, depth: int) -> None:
        self._depth = depth
        self._waiting: list[int] | None = None

    def latest(self, packet: Packet) -> int:
        """Call it for every packet, in order."""
        if self._waiting is None:
            self._waiting = [(packet.pts or 0) - step * (packet.duration or 1) for step in range(self._depth, 0, -1)]
        return heappushpop(self._waiting, packet.pts or 0)


@dataclass
class _Track:
    offset: Fraction
    latest: Fraction | None = None  # by the file's clock
    end: Fraction | None = None  # by ours
    held: list[Packet] = field(default_factory=list)  # from beyond a break

    def first_held(self) -> Fraction:
        return min(span[0] for packet in self.held if (span := span_of(packet)))


class Timeline:
    """Subtracts `shift` from every timestamp. After a break in the clock, all tracks move alike, to stay in step."""

    def __init__(self, video: av.VideoStream, shift: Fraction, period: Fraction) -> None:
        container = video.container
        self._kind, self._period = kind_of(container), period
        self._tracks = {stream.index: _Track(-shift) for stream in (video, *container.streams.audio)}
        self._picture = self._tracks[video.index]
        self._sparse: list[Packet] = []  # subtitles and data, which go with the picture
        self._now: Fraction | None = None
        self.breaks: list[Fraction] = []

    def retimed(self, packets: Iterable[Packet]) -> Iterator[Packet]:
        for packet in packets:
            track = self._tracks.get(packet.stream_index)
            if track:
                yield from self._taken(packet, track)
            elif self._picture.held:
                self._sparse.append(packet)
            else:
                yield _moved(packet, self._picture.offset)
        yield from self._mended()

    def notes(self) -> list[str]:
        if not self.breaks:
            return []
        times = ", ".join(f"{float(time):.1f}" for time in self.breaks[:5]) + (" and on" if self.breaks[5:] else "")
        return [f"The source's clock breaks at {times} s; the pieces follow on in the output"]

    def _taken(self, packet: Packet, track: _Track) -> Iterator[Packet]:
        time = self._clock_reading(packet)
        breaks = time is not None and self._breaks(track, time)
        if track.held and (breaks or self._waited_enough(track, time)):
            yield from self._mended()
        if time is not None:
            track.latest = time
        elif self._kind not in BROADCAST and track.latest is not None and packet.pts is not None:
            track.latest = max(track.latest, packet.pts * packet.time_base)  # the next keyframe comes after this too
        if breaks or track.held:
            track.held.append(packet)
        else:
            yield self._passed(packet, track)

    def _clock_reading(self, packet: Packet) -> Fraction | None:
        """The packet's time, if it is of a kind that falls only when the clock breaks."""
        if self._kind in _INDEXED:
            return None
        ticks = packet.dts if self._kind in BROADCAST else packet.pts if packet.is_keyframe else None
        return None if ticks is None else ticks * packet.time_base

    def _breaks(self, track: _Track, time: Fraction) -> bool:
        if track.latest is None:  # one that begins after a break takes the picture's clock
            track.offset = self._picture.offset
            return bool(self._picture.held)
        expected = any(other.held for other in self._tracks.values()) and not track.held
        if time < track.latest - (0 if expected else _STEP_BACK):
            return True
        if self._kind not in BROADCAST or self._now is None:
            return False
        ahead = time - track.latest if track.held else time + track.offset - self._now
        return ahead > max(_LEAP, 3 * self._period)

    def _waited_enough(self, track: _Track, time: Fraction | None) -> bool:
        return time is not None and time - track.first_held() > _INTERLEAVE

    def _mended(self) -> Iterator[Packet]:
        """Release the packets held since a break, now that it is known where each track's next piece begins."""
        broken = [track for track in self._tracks.values() if track.held]
        if not broken:
            return
        offset = self._offset_for(broken)
        for track in broken:
            held, track.held, track.offset = track.held, [], offset
            yield from (self._passed(packet, track) for packet in held)
        sparse, self._sparse = self._sparse, []
        yield from (_moved(packet, self._picture.offset) for packet in sparse)

    def _offset_for(self, broken: list[_Track]) -> Fraction:
        following = [track.end - track.first_held() for track in broken if track.end is not None]
        picture = self._picture
        if picture.held and picture.end is not None:
            self.breaks.append(picture.end)
            return seam_offset(picture.end - picture.first_held(), following, self._period)
        rejoins = abs(broken[0].first_held() + picture.offset - (self._now or 0)) < _LEAP
        return picture.offset if rejoins or not following else max(following)

    def _passed(self, packet: Packet, track: _Track) -> Packet:
        if span := span_of(_moved(packet, track.offset)):
            end = span[0] + self._period if track is self._picture and not packet.duration else span[1]
            track.end = end if track.end is None else max(track.end, end)
            self._now = end if self._now is None else max(self._now, end)
        return packet


def _moved(packet: Packet, seconds: Fraction) -> Packet:
    if seconds and packet.time_base:
        ticks = round(seconds / packet.time_base)
        packet.pts = None if packet.pts is None else packet.pts + ticks
        packet.dts = None if packet.dts is None else packet.dts + ticks
    return packet
