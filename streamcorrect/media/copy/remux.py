"""Moving a clip's compressed frames into another file."""

from collections.abc import Iterable, Iterator
from fractions import Fraction
from pathlib import Path

import numpy as np

from streamcorrect.errors import MediaError
from streamcorrect.media.decode.opening import BARE_STREAMS
from streamcorrect.media.decode.reader import Clip, open_clip
from streamcorrect.media.decode.timeline import DecodingClock, Packet, with_content
from streamcorrect.media.encode import readback
from streamcorrect.media.encode.encoders import QUICKTIME, states_rotation
from streamcorrect.media.encode.muxer import Destination, Muxer
from streamcorrect.media.metadata import nal, sei
from streamcorrect.media.orientation import Orientation
from streamcorrect.media.picture import from_frame

# Muxers take more codecs than these, but players then refuse the file. Matroska holds any.
_PLAYABLE = {
    "mp4": ("h264", "hevc", "av1", "vp9", "mpeg4"),
    "mov": ("h264", "hevc", "mpeg4", "mjpeg", "prores", "dnxhd"),
    "mpegts": ("h264", "hevc", "mpeg2video"),
    "webm": ("av1", "vp8", "vp9"),
    "avi": (),
}
# Other codecs can hold text or GPS in their frames, as Motion JPEG does in EXIF, and we cannot take it out.
_WITHOUT_METADATA = ("vp8", "vp9", "prores", "dnxhd", "ffv1")


class CannotCopyError(MediaError):
    """These packets would not play as they did, or could give a place away. Encoding them again will work."""


class Remuxer:
    def __init__(self, muxer: Muxer, clip: Clip, destination: Destination) -> None:
        _check_fits(clip, destination)
        self._muxer, self._clip, self._destination = muxer, clip, destination
        self._stream_facts = _stream_facts(clip)
        extradata = clip.video.codec_context.extradata
        self._framing = nal.Framing.of(clip.codec, extradata) if clip.codec in nal.CODECS else None
        self._sequence_parameters: set[bytes] = set()
        self._last_dts: int | None = None
        self._begins: Fraction | None = None
        self._lost_packets = 0
        self.notes: list[str] = []
        try:
            self._track = muxer.output.add_stream_from_template(clip.video, opaque=True)
        except ValueError as error:
            raise CannotCopyError(str(error)) from error
        if clip.codec == "hevc" and destination.container in QUICKTIME:
            was_hev1 = clip.video.codec_context.codec_tag == "hev1"  # its parameter sets may change in the stream
            self._track.codec_context.codec_tag = "hev1" if was_hev1 else "hvc1"
        elif clip.kind == "avi" == destination.container or clip.codec == "prores":
            self._track.codec_context.codec_tag = clip.video.codec_context.codec_tag
        if destination.strip_location and clip.codec == "hevc" and extradata and extradata[0] == 1:  # hvcC's version
            self._track.codec_context.extradata = sei.hevc_header_without_place(extradata)
        self._track.codec_context.framerate = clip.demuxer.rate
        muxer.begin(self._track, clip.demuxer.rate)

    def write(self, part: Clip, packets: Iterable[Packet]) -> None:
        """Write the packets of the clip itself, or of a `part` that is joined to it."""
        if _stream_facts(part) != self._stream_facts:
            raise CannotCopyError(f"{part.path.name} is compressed with other parameters")
        passthrough, index = self._clip.passthrough, self._clip.video.index
        for packet in _with_decoding_times(self._decodable(part, _timed(part, packets)), part):
            begins, duration = (packet.pts or 0) * packet.time_base, (packet.duration or 0) * packet.time_base
            if packet.is_discard and (part is not self._clip or self._destination.container not in QUICKTIME):
                raise CannotCopyError("an edit list hides some of its frames")
            self._muxer.hides_last_frames |= packet.is_discard and begins > 0
            if not packet.is_discard and self._begins is None:
                self._begins = begins
            if not packet.is_discard and begins + duration > passthrough.ends.get(index, begins):
                passthrough.ends[index], passthrough.last_duration = begins + duration, duration
            self._mux(self._edited(packet))

    def finish(self) -> None:
        clip, strip_location = self._clip, self._destination.strip_location
        container, not_carried = self._destination.container, {"A53_CC"} if strip_location else set()
        if container == "mpegts" or (container == "mov" and not clip.extras.dolby_vision):
            not_carried.add("DOVI_METADATA")  # it is still in the frames, but nothing tells players so
        lost = readback.lost_side_data(clip.passthrough.side_data & not_carried)
        if clip.extras.gopro_settings and container not in QUICKTIME:
            lost.append("GoPro's description of its lens")
        self._muxer.finish(self._begins or Fraction(0), lost, {} if strip_location else clip.stored_tags)
        _check_same_picture(clip, self._muxer.file)
        if self._lost_packets:
            self.notes.append(
                f"The first {self._lost_packets} frames are missing the keyframe that they need, and are lost"
            )

    def _decodable(self, part: Clip, packets: Iterable[Packet]) -> Iterator[Packet]:
        """Leave out the frames that refer to something before the recording's first keyframe."""
        keyframe_time = None
        for packet in packets:
            if keyframe_time is None and packet.is_keyframe:
                keyframe_time = packet.pts
            if packet.is_discard or (keyframe_time is not None and (packet.pts or 0) >= keyframe_time):
                yield packet
            elif part is not self._clip:
                raise CannotCopyError(f"{part.path.name} does not begin with a keyframe")
            else:
                self._lost_packets += 1
                self._clip.passthrough.frames -= 1

    def _edited(self, packet: Packet) -> Packet:
        if packet.has_sidedata("new_extradata"):
            raise CannotCopyError("its parameters change part of the way in")
        if not (framing := self._framing):
            return packet
        destination, content = self._destination, bytes(packet)
        if packet.is_keyframe and (parameters := framing.sequence_parameters(content)):
            self._sequence_parameters = self._sequence_parameters or parameters
            if parameters != self._sequence_parameters and destination.container != self._clip.kind:
                raise CannotCopyError("its size or its parameters change part of the way in")
        if destination.strip_location:
            content = sei.without_place(content, framing)
        if destination.container == "mpegts" and packet.is_keyframe and destination.comment:
            content = framing.with_messages(content, [sei.comment_message(destination.comment)])
        return packet if content == bytes(packet) else with_content(packet, content)

    def _mux(self, packet: Packet) -> None:
        time_base = self._clip.demuxer.time_base
        scale = packet.time_base / time_base
        pts, dts, duration = (round((ticks or 0) * scale) for ticks in (packet.pts, packet.dts, packet.duration))
        self._last_dts = dts if self._last_dts is None else max(dts, self._last_dts + 1)
        if self._last_dts > pts:
            raise CannotCopyError("its timestamps are out of order")
        packet.time_base, packet.pts, packet.dts, packet.duration = time_base, pts, self._last_dts, duration
        packet.stream = self._track
        self._muxer.output.mux(packet)
        self._muxer.write_other_tracks()


def _check_fits(clip: Clip, destination: Destination) -> None:
    container, codec = destination.container, clip.codec
    same_format = destination.path.suffix.lower() == clip.path.suffix.lower() and clip.kind in (container, "mov")
    if not same_format and codec not in _PLAYABLE.get(container, (codec,)):
        raise CannotCopyError(f"{codec} does not play from {container} files")
    if clip.orientation != Orientation() and not states_rotation(container, clip.kind):
        raise CannotCopyError(f"{container} files cannot state its rotation")
    if destination.strip_location and codec not in (*nal.CODECS, *_WITHOUT_METADATA):
        raise CannotCopyError(f"{codec} frames could hold a place")
    if codec == "dnxhd" and clip.first.interlaced_frame:
        raise CannotCopyError("FFmpeg does not write its field order")
    if clip.kind in (*BARE_STREAMS, "avi") and clip.video.codec_context.has_b_frames:
        raise CannotCopyError("it does not say in what order its frames are shown")


def _stream_facts(clip: Clip) -> tuple[object, ...]:
    """Packets can share a track only if these are equal."""
    first = clip.first
    colour = (first.colorspace, first.color_range, first.color_primaries, first.color_trc)
    return clip.video.codec_context.extradata, first.format.name, clip.pixel_aspect, colour


def _timed(clip: Clip, packets: Iterable[Packet]) -> Iterator[Packet]:
    """Give every packet a presentation time and a duration."""
    time_base = clip.demuxer.time_base
    period = 1 / clip.demuxer.rate / time_base
    for count, packet in enumerate(packets):
        if clip.kind in BARE_STREAMS:
            packet.pts, packet.duration = round(count * period - clip.shift / time_base), 0
        elif clip.kind == "avi":
            packet.pts = packet.dts
        if packet.pts is None:
            raise CannotCopyError("some of its frames have no time")
        packet.time_base, packet.duration = time_base, packet.duration or round(period)
        yield packet


def _with_decoding_times(packets: Iterator[Packet], clip: Clip) -> Iterator[Packet]:
    """Make sure that each frame is decoded before it is shown.

    Matroska and bare streams store no decoding times, and an iPhone's may come after the presentation times."""
    is_stored, clock = (
        clip.kind not in ("matroska", *BARE_STREAMS),
        DecodingClock(clip.video.codec_context.reorder_depth),
    )
    for packet in packets:
        latest = clock.latest(packet)
        packet.dts = min(packet.dts, latest) if is_stored and packet.dts is not None else latest
        yield packet


def _check_same_picture(clip: Clip, written: Path) -> None:
    """A container can hold a rotation, pixel aspect, crop or colour tags that the new one has not taken over."""
    try:
        with open_clip(written, threads=1) as copy:
            same_look = _stream_facts(copy)[1:] == _stream_facts(clip)[1:] and copy.orientation == clip.orientation
            planes = zip(from_frame(copy.first).planes, from_frame(clip.first).planes, strict=True)
            if same_look and all(np.array_equal(ours.samples, theirs.samples) for ours, theirs in planes):
                return
    except MediaError as error:
        raise CannotCopyError(str(error)) from error
    raise CannotCopyError("the copy does not look like its source")
