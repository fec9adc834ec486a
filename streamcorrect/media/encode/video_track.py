"""Encodes corrected frames into the video track of a file."""

from dataclasses import dataclass, field
from fractions import Fraction
from typing import cast

import av
from av.container import OutputContainer
from av.video.frame import PictureType
from av.video.reformatter import VideoReformatter

from streamcorrect.arrays import Size
from streamcorrect.errors import MediaError
from streamcorrect.media.decode.filters import Turner
from streamcorrect.media.decode.opening import HardwareError
from streamcorrect.media.decode.reader import Clip
from streamcorrect.media.decode.timeline import Packet, with_content
from streamcorrect.media.encode import dnxhr
from streamcorrect.media.encode.chip import ChipEncoder
from streamcorrect.media.encode.encoders import FOR_EDITING, QUICKTIME, Encoding, states_rotation
from streamcorrect.media.encode.form import Form
from streamcorrect.media.metadata import nal, sei
from streamcorrect.media.orientation import Orientation
from streamcorrect.media.picture import (
    FULL_RANGE,
    LIMITED_RANGE,
    colorspace_of,
    for_encoder,
    is_full_range,
)
from streamcorrect.threads import keeping_priority


@dataclass(frozen=True)
class Target:
    encoding: Encoding
    size: Size
    pixel_aspect: Fraction
    comment: str
    strip_location: bool = False
    overwrite: bool = True
    tags: dict[str, str] = field(default_factory=dict)  # added to the source's, where it has none of the name

    @property
    def carries_messages(self) -> bool:
        return self.encoding.codec in nal.CODECS and not self.strip_location  # they may hold a place


class VideoTrack:
    """Adds a track to `output`. Call `open` once the file has its other tracks, and `flush` after the last frame."""

    def __init__(self, output: OutputContainer, clip: Clip, target: Target) -> None:
        self._output, self._clip, self._target = output, clip, target
        self._container, self._codec = target.encoding.container, target.encoding.codec
        self._pending: dict[int | None, tuple[int, list[nal.Message]]] = {}  # each frame's duration and messages
        self._reformatter, self._turned = VideoReformatter(), Turner()
        self._count, self._last_pts = 0, -1
        self.begins = Fraction(0)  # the time that was given to the first frame
        self.has_packets = False  # until it has, the file's header must not be written: it may lack the track's own
        self._turn = _turn_for(self._container, clip)
        form = form_of(clip, target)
        self._chip = ChipEncoder(target.encoding, form) if target.encoding.is_hardware else None
        self.stream = self._chip.add_stream(output) if self._chip else _add_encoder(output, target.encoding, form)
        if self._codec == "hevc" and self._container in QUICKTIME:
            self.stream.codec_context.codec_tag = "hvc1"  # Apple's players refuse hev1
        if clip.display_matrix and self._turn == Orientation():
            self.stream.set_display_matrix(_moved(clip.display_matrix, target.size))

    def open(self) -> None:
        if self._chip:  # it opens at its first frame
            return
        try:
            with keeping_priority():
                self.stream.codec_context.open()
        except av.FFmpegError as error:
            if isinstance(error, MemoryError):
                raise
            form = "{}x{} {}".format(*self._target.size, self._target.encoding.pixel_format)
            raise MediaError(f"the {self._codec} encoder refuses {form}, or ran out of memory for it") from error

    def write(self, frame: av.VideoFrame) -> None:
        messages = self._clip.passthrough.messages.pop(frame.pts, [])
        frame = self._turned(frame, self._turn)
        frame.pict_type = PictureType.NONE
        if self._container == "avi":
            self._put_in_slot(frame)
        if not self._count:
            self.begins = (frame.pts or 0) * self._time_base
        self._pending[frame.pts], self._count = (frame.duration, messages), self._count + 1
        self._encode(frame)

    def flush(self) -> None:
        self._encode(None)

    @property
    def _time_base(self) -> Fraction:
        return 1 / self._clip.rate if self._container == "avi" else self._clip.time_base

    def _put_in_slot(self, frame: av.VideoFrame) -> None:
        """AVI has a slot for each frame period, and its first is never empty."""
        slot = round((frame.pts or 0) * self._clip.time_base / self._time_base) if self._count else 0
        frame.pts = self._last_pts = max(slot, self._last_pts + 1)
        frame.time_base, frame.duration = self._time_base, 1

    def _encode(self, frame: av.VideoFrame | None) -> None:
        packets = self._chip.encode(frame) if self._chip else self._by_software(frame)
        self.has_packets |= bool(packets)
        for packet in packets:
            if frame is None and self._count <= 2:  # x265 makes decoding times from three frames, even if fewer came
                packet.dts = packet.pts
            duration, messages = self._pending.pop(packet.pts, (packet.duration, []))
            packet.duration = duration  # or the last frame is cut off
            if self._codec == "dnxhr":
                dnxhr.name_colorspace(packet, self.stream.codec_context.colorspace)
            try:
                self._output.mux(self._with_messages(packet, messages if self._target.carries_messages else []))
            except av.FFmpegError as error:
                if self._chip and not isinstance(error, OSError):  # a full disk is not the encoder's doing
                    raise HardwareError("encoder", error.strerror) from error
                raise

    def _by_software(self, frame: av.VideoFrame | None) -> list[Packet]:
        if frame is not None:
            frame = for_encoder(frame, self.stream.codec_context, self._reformatter)
        try:
            return self.stream.encode(frame)
        except av.ExternalError as error:  # that is all that x264 and x265 say of a failed allocation
            raise MediaError(f"the {self._codec} encoder stopped, as it does when it has run out of memory") from error

    def _with_messages(self, packet: Packet, messages: list[nal.Message]) -> Packet:
        if self._container == "mpegts" and packet.is_keyframe and self._target.comment:
            messages = [*messages, sei.comment_message(self._target.comment)]
        if not messages:
            return packet
        return with_content(packet, nal.Framing(self._codec).with_messages(bytes(packet), messages))


def form_of(clip: Clip, target: Target) -> Form:
    """Describe the frames that the encoder will get."""
    first, encoding = clip.first_delivered, target.encoding
    turn = _turn_for(encoding.container, clip)
    color_range = FULL_RANGE if is_full_range(first) else first.color_range
    pixel_aspect = 1 / target.pixel_aspect if turn.transpose else target.pixel_aspect
    return Form(
        size=turn.pair(target.size),
        rate=clip.rate,
        time_base=1 / clip.rate if encoding.container == "avi" else clip.time_base,
        colorspace=dnxhr.colorspace_for(colorspace_of(first)) if encoding.codec == "dnxhr" else first.colorspace,
        primaries=first.color_primaries,
        transfer=first.color_trc,
        color_range=LIMITED_RANGE if encoding.codec in FOR_EDITING or encoding.for_browsers else color_range,
        siting=clip.siting,
        pixel_aspect=pixel_aspect if clip.video.sample_aspect_ratio else None,
    )


def _turn_for(container: str, clip: Clip) -> Orientation:
    """The rotation to apply to the pixels themselves."""
    return Orientation() if states_rotation(container, clip.kind) else clip.orientation


def _add_encoder(output: OutputContainer, encoding: Encoding, form: Form) -> av.VideoStream:
    if encoding.codec == "dnxhr":
        dnxhr.check_size(form.size)
    video = cast(av.VideoStream, output.add_stream(encoding.encoder, form.rate))
    form.configure(video.codec_context, encoding)
    video.time_base = form.time_base
    return video


def _moved(matrix: list[int], size: Size) -> list[int]:
    """Recompute the display matrix's translation, where it has one, for the new size."""
    a, b, u, c, d, v, x, y, w = matrix
    if x or y:
        x, y = -min(a, 0) * size[0] - min(c, 0) * size[1], -min(b, 0) * size[0] - min(d, 0) * size[1]
    return [a, b, u, c, d, v, x, y, w]
