"""Encoding corrected frames into a file that is otherwise like their source."""

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext, suppress
from dataclasses import dataclass, field
from fractions import Fraction
from pathlib import Path
from typing import cast

import av
from av.container import OutputContainer
from av.stream import Disposition
from av.video.frame import PictureType
from av.video.reformatter import VideoReformatter

from streamcorrect.arrays import Size
from streamcorrect.atomic import atomic_path, copy_times
from streamcorrect.errors import MediaError
from streamcorrect.media.decode.filters import Turner
from streamcorrect.media.decode.opening import PIPE, TAG_HANDLING, HardwareError, file_url, is_stream
from streamcorrect.media.decode.reader import Clip
from streamcorrect.media.decode.timeline import Packet
from streamcorrect.media.encode import dnxhr, readback
from streamcorrect.media.encode.encoders import FOR_EDITING, QUICKTIME, Encoding
from streamcorrect.media.encode.form import Form
from streamcorrect.media.encode.tracks import Tracks, is_blu_ray
from streamcorrect.media.metadata import sei
from streamcorrect.media.metadata.labels import Labels
from streamcorrect.media.metadata.marks import chapters_of
from streamcorrect.media.metadata.quicktime import add_extras, muxed_tags
from streamcorrect.media.orientation import Orientation
from streamcorrect.media.picture import (
    FULL_RANGE,
    LIMITED_RANGE,
    colorspace_of,
    for_encoder,
    is_full_range,
    is_transparent,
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
    tags: dict[str, str] = field(default_factory=dict)  # for a source that says these things in a way of its own


class ClipWriter:
    def __init__(self, output: OutputContainer, path: Path, clip: Clip, target: Target) -> None:
        self._output, self._path, self._clip, self._target = output, path, clip, target
        self._container, self._codec = target.encoding.container, target.encoding.codec
        self._pending: dict[int | None, tuple[int, list[sei.Message]]] = {}  # each frame's duration and messages
        self._reformatter, self._turned = VideoReformatter(), Turner()
        self._count, self._first_pts, self._last_pts = 0, 0, -1
        self.notes: list[str] = []  # these two are complete when the file is
        self.dropped: list[str] = []

        self._turn = _turn_for(self._container, clip)
        self._video = _add_video(output, clip, target, self._turn)
        self._labels = labels = Labels(clip, target.strip_location)
        self._tags = labels.file_tags(target.tags, target.comment, self._container)
        output.metadata.update(muxed_tags(self._tags) if self._container in QUICKTIME else self._tags)
        self._video.metadata.update(labels.carried(clip.video.metadata))
        if timecode := labels.timecode():
            (output if self._container == "avi" else self._video).metadata["timecode"] = timecode
        self._tracks = Tracks(clip, output, is_blu_ray(path, clip), target.strip_location, labels.carried)
        if path == PIPE:  # its header cannot be rewritten later
            self._set_chapters(Fraction(clip.until or clip.duration))
        try:
            with keeping_priority():
                self._video.codec_context.open()
        except av.FFmpegError as error:
            self._blame_hardware(error.strerror)
            if isinstance(error, MemoryError):
                raise
            form = "{}x{} {}".format(*target.size, target.encoding.pixel_format)
            raise MediaError(f"the {self._codec} encoder refuses {form}, or ran out of memory for it") from error

    def write(self, frame: av.VideoFrame) -> None:
        """Encode a frame, and pass on what has been read of the other tracks."""
        messages = self._clip.cargo.messages.pop(frame.pts, [])
        frame = for_encoder(self._turned(frame, self._turn), self._video.codec_context, self._reformatter)
        frame.pict_type = PictureType.NONE
        if self._container == "avi":
            self._put_in_slot(frame)
        if not self._count:
            self._first_pts = frame.pts or 0
        self._pending[frame.pts], self._count = (frame.duration, messages), self._count + 1
        self._encode(frame)

    def finish(self) -> None:
        self._encode(None)
        self._output.mux(list(self._tracks.flush()))
        if self._path != PIPE:
            self._set_chapters(self._clip.cargo.ends[self._clip.video.index])
        self.notes = self._tracks.notes()

    def review(self, written: Path) -> None:
        """Once the muxer has closed: add what it cannot write, check the whole, and list what is not there."""
        clip, begins = self._clip, self._first_pts * self._time_base
        if written == PIPE:
            tags = [*self._tags.items(), *(tag for track in clip.container.streams for tag in track.metadata.items())]
            return self._list_dropped(tags, 0 if clip.cargo.seams else len(clip.cargo.marks), set())
        if self._container in QUICKTIME and not self._target.encoding.for_browsers:
            add_extras(written, self._labels.extras(self._tags))
        contents = readback.read_contents(written, self._container)
        if fault := readback.discrepancy(clip, begins, self._tracks.broken_packets(), contents):
            self._blame_hardware(fault)
            raise MediaError(f"the output of {clip.path} failed its check, and was not kept: {fault}")
        return self._list_dropped(contents.tags, contents.marks, contents.extras)

    def _list_dropped(self, tags: list[tuple[str, str]], marks: int, extras: set[str]) -> None:
        clip, encoding = self._clip, self._target.encoding
        if self._container == "mpegts" and self._carries_messages:
            tags = [*tags, *clip.stored_tags.items()]
        dropped = self._tracks.dropped.copy()
        if clip.video.disposition & Disposition.multilayer:
            dropped.append("the second eye's view, so the output is flat")
        has_alpha = is_transparent(clip.first) or "alpha_mode" in map(str.lower, clip.video.metadata)
        if has_alpha and not encoding.pixel_format.startswith("yuva"):
            dropped.append("the transparency")
        if clip.comment and self._target.strip_location:
            dropped.append("the comment")
        if clip.cargo.marks and not marks:
            dropped.append("the chapter marks" if clip.cargo.marks[0].end else "the HiLight marks")
        dropped += readback.lost_side_data(clip, [*encoding.kept_hdr, *["A53_CC"] * self._carries_messages])
        dropped += readback.lost_tags(clip.tags, [clip.video, *self._tracks.kept], tags)
        self.dropped = list(dict.fromkeys(dropped + sorted(clip.extras.held - extras)))

    @property
    def _time_base(self) -> Fraction:
        return 1 / self._clip.rate if self._container == "avi" else self._clip.time_base

    @property
    def _carries_messages(self) -> bool:
        return self._codec in sei.CODECS and not self._target.strip_location  # they may hold a place

    def _put_in_slot(self, frame: av.VideoFrame) -> None:
        """AVI has a slot for each frame period, and its first is never empty."""
        slot = round((frame.pts or 0) * self._clip.time_base / self._time_base) if self._count else 0
        frame.pts = self._last_pts = max(slot, self._last_pts + 1)
        frame.time_base, frame.duration = self._time_base, 1

    def _set_chapters(self, length: Fraction) -> None:
        if chapters := chapters_of(self._labels.marks(), length, self._container in QUICKTIME):
            self._output.set_chapters(chapters)

    def _encode(self, frame: av.VideoFrame | None) -> None:
        try:
            packets = self._video.encode(frame)
        except av.FFmpegError as error:
            self._blame_hardware(error.strerror)
            if not isinstance(error, av.ExternalError):  # that is all that x264 and x265 say of a failed allocation
                raise
            raise MediaError(f"the {self._codec} encoder stopped, as it does when it has run out of memory") from error
        for packet in packets:
            if frame is None and self._count <= 2:  # x265 makes decoding times from three frames, even if fewer came
                packet.dts = packet.pts
            duration, messages = self._pending.pop(packet.pts, (packet.duration, []))
            packet.duration = duration  # or the last frame is cut off
            if self._codec == "dnxhr":
                dnxhr.name_colorspace(packet, self._video.codec_context.colorspace)
            try:
                self._output.mux(self._with_messages(packet, messages if self._carries_messages else []))
            except av.FFmpegError as error:
                if not isinstance(error, OSError):  # a full disk is not the encoder's doing
                    self._blame_hardware(error.strerror)
                raise
        while self._clip.packets:
            self._output.mux(list(self._tracks.convert(self._clip.packets.popleft())))

    def _blame_hardware(self, reason: object) -> None:
        if self._target.encoding.is_hardware:
            raise HardwareError("encoder", reason)

    def _with_messages(self, packet: Packet, messages: list[sei.Message]) -> Packet:
        if self._container == "mpegts" and packet.is_keyframe and self._target.comment:
            messages = [*messages, sei.comment_message(self._target.comment)]
        if not messages:
            return packet
        longer = av.Packet(sei.with_messages(bytes(packet), messages, self._codec))
        for name in ("stream", "time_base", "pts", "dts", "duration", "is_keyframe"):
            setattr(longer, name, getattr(packet, name))
        return longer


@contextmanager
def writing(path: Path, clip: Clip, target: Target) -> Iterator[ClipWriter]:
    """The file takes its name once every frame of the clip is in it, and it has been read back."""
    with nullcontext(PIPE) if path == PIPE else atomic_path(path, target.overwrite) as partial:
        address = "pipe:1" if path == PIPE else file_url(partial)
        options = _muxer_options(path, clip, target.encoding)
        output = av.open(address, "w", format=target.encoding.container, container_options=options, **TAG_HANDLING)
        try:
            writer = ClipWriter(output, path, clip, target)
            yield writer
            writer.finish()
            output.close()
            writer.review(partial)
        except BaseException as error:
            with suppress(av.FFmpegError):  # the first error is the one to report
                output.close()
            if isinstance(error, av.FFmpegError) and not isinstance(error, OSError | MemoryError):
                raise MediaError(f"cannot write {path}: {str(error.strerror).lower()}") from error
            raise
        if path != PIPE and not is_stream(clip.path):
            copy_times(clip.path, partial)


def _muxer_options(path: Path, clip: Clip, encoding: Encoding) -> dict[str, str]:
    if encoding.container == "mpegts":
        return {"mpegts_copyts": "1", "mpegts_m2ts_mode": str(int(is_blu_ray(path, clip)))}
    options = {"movflags": "faststart"} if encoding.for_browsers else {}
    if encoding.container in QUICKTIME and 1000 < clip.time_base.denominator <= 1_000_000:
        options["movie_timescale"] = str(clip.time_base.denominator)  # start offsets stay exact
    return options


def form_of(clip: Clip, target: Target) -> Form:
    """Of the frames that the encoder gets."""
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
    """What is done to the picture itself. Matroska can state a rotation, but many players ignore it."""
    states_rotation = container in QUICKTIME or container == clip.kind == "matroska"
    return Orientation() if states_rotation else clip.orientation


def _add_video(output: OutputContainer, clip: Clip, target: Target, turn: Orientation) -> av.VideoStream:
    encoding, form = target.encoding, form_of(clip, target)
    if encoding.codec == "dnxhr":
        dnxhr.check_size(form.size)
    video = cast(av.VideoStream, output.add_stream(encoding.encoder, clip.rate))
    form.configure(video.codec_context, encoding)
    video.time_base = form.time_base
    if encoding.codec == "hevc" and encoding.container in QUICKTIME:
        video.codec_context.codec_tag = "hvc1"  # Apple's players refuse hev1
    if clip.display_matrix and turn == Orientation():
        video.set_display_matrix(_moved(clip.display_matrix, target.size))
    return video


def _moved(matrix: list[int], size: Size) -> list[int]:
    """The matrix with its translation, where it has one, redone for the new size."""
    a, b, u, c, d, v, x, y, w = matrix
    if x or y:
        x, y = -min(a, 0) * size[0] - min(c, 0) * size[1], -min(b, 0) * size[0] - min(d, 0) * size[1]
    return [a, b, u, c, d, v, x, y, w]
