"""Encoding corrected frames into a file that is otherwise like their source."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from fractions import Fraction
from pathlib import Path
from typing import cast

import av
from av.container import OutputContainer
from av.video.frame import PictureType
from av.video.reformatter import VideoReformatter

from streamcorrect.arrays import Size
from streamcorrect.errors import MediaError
from streamcorrect.media import timecode
from streamcorrect.media.encoders import Encoding
from streamcorrect.media.location import without_place
from streamcorrect.media.opening import PIPE, TAG_HANDLING, file_url
from streamcorrect.media.picture import FULL_RANGE, LIMITED_RANGE, for_encoder, is_full_range
from streamcorrect.media.reader import Clip
from streamcorrect.media.tracks import Tracks

# These describe the old bitstream, or would make another program apply the lens a second time.
_STALE_TAGS: tuple[str, ...] = (
    "comment",
    "encoder",
    "major_brand",
    "minor_version",
    "compatible_brands",
    "vendor_id",
    "firmware",
)
_STALE_TAGS += ("duration", "bps", "number_of", "_statistics")  # Matroska's


@dataclass(frozen=True)
class Target:
    encoding: Encoding
    size: Size
    pixel_aspect: Fraction
    comment: str
    strip_location: bool = False


class ClipWriter:
    def __init__(self, output: OutputContainer, clip: Clip, target: Target) -> None:
        self._output, self._clip, encoding, size = output, clip, target.encoding, target.size
        self._durations: dict[int | None, int] = {}
        self._reformatter, self._count = VideoReformatter(), 0
        output.metadata.update(_kept(clip.container.metadata, target))
        output.metadata.update({"comment": target.comment} if target.comment else {})
        video = self._video = _add_video(output, clip, target)
        video.metadata.update(_kept(clip.video.metadata, target))
        stated = (tags.get("timecode") for tags in (clip.video.metadata, *(s.metadata for s in clip.container.streams)))
        if start := next(filter(None, stated), clip.container.metadata.get("timecode")):
            skipped = round((clip.shift + clip.first.time - _first_time(clip)) * clip.rate) if clip.shift else 0
            video.metadata["timecode"] = timecode.advanced(start, skipped, clip.rate)
            output.metadata.pop("timecode", None)
        self._tracks = Tracks(
            [stream for stream in clip.container.streams if stream.index != clip.video.index],
            output,
            target.strip_location,
        )
        self.notes = self._tracks.notes
        if chapters := [] if clip.shift else clip.container.chapters():
            output.set_chapters(chapters)
        try:
            video.codec_context.open()
        except av.FFmpegError as error:
            raise MediaError(
                f"the {encoding.codec} encoder refuses {size[0]}x{size[1]} {encoding.pixel_format}"
            ) from error

    def write(self, frame: av.VideoFrame) -> None:
        """Encode a frame, and pass on what has been read of the other tracks."""
        frame = for_encoder(frame, self._video.codec_context, self._reformatter)
        frame.pict_type = PictureType.NONE
        self._durations[frame.pts], self._count = frame.duration, self._count + 1
        self._encode(frame)

    def finish(self) -> None:
        self._encode(None)
        self._output.mux(list(self._tracks.flush()))

    def _encode(self, frame: av.VideoFrame | None) -> None:
        for packet in self._video.encode(frame):
            if frame is None and self._count <= 2:  # x265 makes decoding times from three frames, even if fewer came
                packet.dts = packet.pts
            packet.duration = self._durations.pop(packet.pts, packet.duration)  # or the last frame is cut off
            self._output.mux(packet)
        while self._clip.packets:
            self._output.mux(list(self._tracks.convert(self._clip.packets.popleft())))


@contextmanager
def writing(path: Path, clip: Clip, target: Target) -> Iterator[ClipWriter]:
    options, encoding = {}, target.encoding
    if encoding.container in ("mp4", "mov"):
        if 1000 < clip.time_base.denominator <= 1_000_000:
            options["movie_timescale"] = str(clip.time_base.denominator)  # start offsets stay exact
        if any(key.startswith("com.") for key in clip.container.metadata):
            options["movflags"] = "use_metadata_tags"  # a phone's date, place and slow-motion rate
        if encoding.for_browsers:
            options["movflags"] = "faststart"
    elif encoding.container == "mpegts":
        options["mpegts_copyts"] = "1"
    output = av.open(
        "pipe:1" if path == PIPE else file_url(path),
        "w",
        format=encoding.container,
        container_options=options,
        **TAG_HANDLING,
    )
    try:
        writer = ClipWriter(output, clip, target)
        yield writer
        writer.finish()
    except BaseException:
        with suppress(av.FFmpegError):  # the first error is the one to report
            output.close()
        raise
    output.close()


def _add_video(output: OutputContainer, clip: Clip, target: Target) -> av.VideoStream:
    os.environ.setdefault("SVT_LOG", "1")  # errors only; SVT-AV1 prints past FFmpeg's logging
    first, encoding, size = clip.first, target.encoding, target.size
    options = encoding.options | {"chroma_sample_location": clip.siting}
    video = cast(av.VideoStream, output.add_stream(encoding.encoder, clip.rate, options))
    context = video.codec_context
    context.width, context.height = size
    context.pix_fmt = encoding.pixel_format
    context.time_base = video.time_base = clip.time_base
    context.thread_type = "AUTO"
    context.colorspace, context.color_primaries = first.colorspace, first.color_primaries
    context.color_trc = first.color_trc
    full = is_full_range(first)
    context.color_range = (
        LIMITED_RANGE
        if encoding.codec == "prores" or encoding.for_browsers
        else FULL_RANGE
        if full
        else first.color_range
    )
    if clip.video.sample_aspect_ratio:
        context.sample_aspect_ratio = target.pixel_aspect
    if encoding.codec == "hevc" and encoding.container in ("mp4", "mov"):
        context.codec_tag = "hvc1"  # Apple's players refuse hev1
    if clip.display_matrix:
        video.set_display_matrix(_moved(clip.display_matrix, size))
    return video


def _moved(matrix: list[int], size: Size) -> list[int]:
    """The matrix with its translation, where it has one, redone for the new size."""
    a, b, u, c, d, v, x, y, w = matrix
    if x or y:
        x, y = -min(a, 0) * size[0] - min(c, 0) * size[1], -min(b, 0) * size[0] - min(d, 0) * size[1]
    return [a, b, u, c, d, v, x, y, w]


def _kept(tags: dict[str, str], target: Target) -> dict[str, str]:
    tags = without_place(tags) if target.strip_location else tags
    return {key: value for key, value in tags.items() if not key.lower().startswith(_STALE_TAGS)}


def _first_time(clip: Clip) -> Fraction:
    return (clip.video.start_time or 0) * clip.time_base
