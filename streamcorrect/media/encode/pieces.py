"""A video track that is encoded in pieces, each a file of its own, and then joined without encoding it again."""

import json
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import asdict, dataclass
from fractions import Fraction
from pathlib import Path

import av

from streamcorrect.atomic import atomic_path
from streamcorrect.media.decode.opening import TAG_HANDLING, file_url
from streamcorrect.media.decode.ranges import IrregularError
from streamcorrect.media.decode.reader import Clip
from streamcorrect.media.decode.timeline import DecodingClock, Packet
from streamcorrect.media.encode.encoders import FOR_EDITING
from streamcorrect.media.encode.muxer import Muxer
from streamcorrect.media.encode.video_track import Target, VideoTrack

PIECE_VERSION = 1
_REORDERED = 1  # seconds; no frame is stored further than this from its place in time


@dataclass(frozen=True)
class Piece:
    """What is known of a finished piece. It is stored beside the piece, and written last."""

    file: Path
    size: int  # bytes
    times: list[tuple[int, int]]  # each frame's timestamp and duration, on the clock of its source read alone
    side_data: list[str]  # the kinds that its source's frames had
    view_kept: float

    def save(self) -> None:
        with atomic_path(self.file.with_suffix(".json")) as partial:
            partial.write_text(json.dumps(asdict(self) | {"file": self.file.name, "version": PIECE_VERSION}))

    @classmethod
    def finished(cls, file: Path) -> "Piece | None":
        with suppress(OSError, ValueError, LookupError, TypeError):
            stored = json.loads(file.with_suffix(".json").read_bytes())
            if stored.pop("version") == PIECE_VERSION and stored["size"] == file.stat().st_size:
                return cls(**stored | {"file": file})
        return None


def encode_piece(file: Path, clip: Clip, target: Target, frames: Iterable[av.VideoFrame]) -> list[tuple[int, int]]:
    """Write the frames as they would be in the real output, and return their timestamps and durations."""
    kind, times = "mov" if target.encoding.codec in FOR_EDITING else "mp4", []
    with atomic_path(file) as partial, av.open(file_url(partial), "w", kind, {"use_editlist": "0"}) as output:
        track = VideoTrack(output, clip, target)
        track.open()
        for frame in frames:
            times.append((frame.pts or 0, frame.duration))
            track.write(frame)
        track.flush()
    return times


class PieceJoiner:
    """Copies pieces into the output in order, and reads the source beside them for its other tracks."""

    def __init__(self, muxer: Muxer, clip: Clip, first: Piece) -> None:
        self._muxer, self._clip = muxer, clip
        with _opened(first) as container:
            video = container.streams.video[0]
            self._track = muxer.output.add_stream_from_template(video, opaque=True)
            if video.sample_aspect_ratio:  # ProRes and DNxHR leave it to the container
                self._track.codec_context.sample_aspect_ratio = video.sample_aspect_ratio
            self._headers = video.codec_context.extradata
            self._clock = DecodingClock(video.codec_context.reorder_depth)
            if muxer.output.format.name in ("mp4", "mov") or video.codec_context.name == "prores":
                self._track.codec_context.codec_tag = video.codec_context.codec_tag
        self._track.codec_context.framerate, self._track.time_base = clip.rate, clip.time_base
        self.begins = first.times[0][0] * clip.time_base
        muxer.begin(self._track, clip.rate)

    def write(self, part: Clip, pieces: Iterable[Piece]) -> None:
        """Write the pieces of the clip itself, or of a `part` that is joined to it."""
        clip, demuxer, passthrough = self._clip, part.demuxer, self._clip.passthrough
        if demuxer.time_base != clip.time_base:
            raise IrregularError(f"{part.path.name} has another clock")
        alone = part.shift if part is clip else part.shift - demuxer.start_in_file
        moved = round(-part.shift / clip.time_base) - round(-alone / clip.time_base)
        source, reached, earlier = _Source(part), Fraction(0), passthrough.frames
        for piece in pieces:
            for packet in self._packets(piece, moved):
                reached = max(reached, (packet.pts or 0) * clip.time_base)
                source.read_to(reached)
                self._muxer.output.mux(packet)
                self._muxer.write_other_tracks()
            pts, duration = piece.times[-1]
            passthrough.frames += len(piece.times)
            passthrough.side_data.update(piece.side_data)
            passthrough.last_duration = duration * clip.time_base
            passthrough.ends[clip.video.index] = (pts + moved + duration) * clip.time_base
        source.read_to(None)
        # A trimmed clip does not keep the packets that opened it, so they cannot be counted.
        if demuxer.timeline.breaks or (not part.skipped and source.frames != passthrough.frames - earlier):
            raise IrregularError("its ranges do not hold all its frames")
        part.notes += demuxer.damage.notes_on_copy()

    def _packets(self, piece: Piece, moved: int) -> Iterator[Packet]:
        """Yield a piece's packets with the times that their frames had. Containers keep only their order exactly."""
        with _opened(piece) as container:
            if container.streams.video[0].codec_context.extradata != self._headers:
                raise IrregularError("the encoder gave its ranges different headers")
            order = sorted(packet.pts or 0 for packet in container.demux() if packet.size)
            if len(set(order)) != len(piece.times):
                raise IrregularError("the encoder did not give a packet for each frame")
            times = dict(zip(order, piece.times, strict=True))
            container.seek(order[0], stream=container.streams.video[0])
            for packet in container.demux():
                if packet.size:
                    pts, duration = times[packet.pts or 0]
                    packet.stream, packet.time_base = self._track, self._clip.time_base
                    packet.pts, packet.duration = pts + moved, duration
                    packet.dts = self._clock.latest(packet)
                    yield packet


class _Source:
    """Reads a clip's packets without decoding them, which queues those of its other tracks."""

    def __init__(self, clip: Clip) -> None:
        self._demuxer, self._packets = clip.demuxer, clip.video_packets()
        self._reached: Fraction | None = None
        self.frames = 0

    def read_to(self, seconds: Fraction | None) -> None:
        demuxer = self._demuxer
        while seconds is None or self._reached is None or self._reached < seconds:
            if (packet := next(self._packets, None)) is None:
                return
            self._reached = (packet.pts or 0) * demuxer.time_base
            demuxer.is_past_end = demuxer.until is not None and self._reached > demuxer.until + _REORDERED
            if demuxer.shows(packet):
                self.frames += 1
                if not demuxer.skipped or self._reached > _REORDERED:  # earlier ones were used to open the clip
                    demuxer.damage.note_copied(packet)


def _opened(piece: Piece) -> av.container.InputContainer:
    return av.open(file_url(piece.file), "r", "mov", **TAG_HANDLING)
