"""Carrying a clip's audio, telemetry and subtitles into the output."""

import io
from collections.abc import Iterator
from typing import cast

import av
from av.container import OutputContainer
from av.stream import Stream

from streamcorrect.media.location import blank_gps, without_place
from streamcorrect.media.opening import TAG_HANDLING


class Tracks:
    """Copies each track that the container can hold, re-encodes other audio, and names the rest in `notes`."""

    def __init__(self, sources: list[Stream], output: OutputContainer, strip_location: bool) -> None:
        self._strip_location = strip_location
        self.notes: list[str] = []
        self._copied: dict[int, Stream] = {}
        self._encoded: dict[int, av.AudioStream] = {}
        self._last_dts: dict[int, int] = {}
        for source in sources:
            name = _name(source)
            if strip_location and source.type != "audio" and _is_wanted(source) and "GoPro MET" not in name:
                self.notes.append(f"Dropped {name}, which may give a location")  # as a drone's subtitles do
                continue
            if _is_wanted(source) and _can_copy(source, output.format.name):
                track = self._copied[source.index] = output.add_stream_from_template(source)
            elif isinstance(source, av.AudioStream) and source.codec_context is not None:
                codec, rate = ("libopus", 48000) if output.format.name == "webm" else ("aac", source.codec_context.rate)
                rate = rate if rate in (av.Codec(codec, "w").audio_rates or ()) else 48000
                layout = (
                    source.codec_context.layout.name
                    if source.codec_context.channels > 2
                    else ("mono", "stereo")[source.codec_context.channels - 1]
                )
                track = encoded = cast(av.AudioStream, output.add_stream(codec, rate, layout=layout))
                encoded.codec_context.bit_rate = 96_000 * source.codec_context.channels
                self._encoded[source.index] = encoded
                self.notes.append(f"Re-encoded {name}, which {output.format.name} cannot hold, as {codec}")
            else:
                if not (source.type == "data" and "timecode" in source.metadata):  # that one is rebuilt from the tag
                    self.notes.append(f"Dropped {name}")
                continue
            tags = without_place(source.metadata) if strip_location else source.metadata
            track.metadata.update({k: v for k, v in tags.items() if k != "timecode"})
            track.disposition = source.disposition

    def convert(self, packet: "av.Packet[Stream]") -> Iterator["av.Packet[Stream]"]:
        """What to mux for one of the source's packets."""
        index = packet.stream.index
        if index in self._copied:
            if packet.dts is not None and packet.dts <= self._last_dts.get(index, packet.dts - 1):
                packet.pts = packet.dts = self._last_dts[index] + 1  # muxers refuse a time that goes back
            self._last_dts[index] = packet.dts or 0
            if self._strip_location and packet.stream.type == "data":
                packet.update(blank_gps(bytes(packet)))
            packet.stream = self._copied[index]
            yield packet
        elif index in self._encoded:
            try:
                frames = cast(av.AudioStream, packet.stream).decode(packet)
            except av.InvalidDataError:
                return
            for frame in frames:
                yield from self._encoded[index].encode(frame)

    def flush(self) -> Iterator["av.Packet[Stream]"]:
        for track in self._encoded.values():
            yield from track.encode(None)


def _is_wanted(source: Stream) -> bool:
    if source.type == "data":
        return source.name == "bin_data"  # GoPro's telemetry; FFmpeg cannot write back the kinds that it does not know
    return source.type in ("audio", "subtitle", "attachment")


def _can_copy(source: Stream, container: str) -> bool:
    """Only writing a header tells for sure."""
    if source.type == "data":
        return container in ("mp4", "mov")
    try:
        with av.open(io.BytesIO(), "w", format=container, **TAG_HANDLING) as trial:
            trial.add_stream_from_template(source).metadata.update(source.metadata)
            trial.start_encoding()
    except (av.FFmpegError, ValueError):
        return False
    return True


def _name(source: Stream) -> str:
    handler = "".join(filter(str.isprintable, source.metadata.get("handler_name", ""))).strip()
    return f"{source.type} track {source.index}" + (f" ({handler})" if handler else "")
