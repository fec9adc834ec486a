"""What becomes of each of a clip's other tracks: copied, converted, rebuilt, or dropped and named."""

import io
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Protocol

import av
from av.container import OutputContainer
from av.stream import Disposition, Stream

from streamcorrect.media.decode.opening import TAG_HANDLING
from streamcorrect.media.decode.reader import Clip
from streamcorrect.media.decode.timeline import Packet
from streamcorrect.media.encode.encoders import QUICKTIME
from streamcorrect.media.encode.sound import CopiedSound, EncodedSound, aac_header, add_encoded_track
from streamcorrect.media.encode.subtitles import OWN_TEXT, TEXT_CODECS, Subtitles, add_text_track
from streamcorrect.media.metadata.location import only_harmless

# These muxers take any codec, and write most of them so that nothing can play them.
_BLU_RAY = ("pcm_bluray", "ac3", "eac3", "dts", "truehd", "hdmv_pgs_subtitle")
_PLAYABLE = {
    "mpegts": ("aac", "aac_latm", "mp2", "mp3", "ac3", "eac3", "dts", "opus", "s302m", "dvb_subtitle", "dvb_teletext"),
    "avi": ("mp2", "mp3", "ac3", "pcm_u8", "pcm_s16le", "pcm_s24le", "pcm_s32le", "pcm_f32le", "pcm_alaw", "pcm_mulaw"),
    "mp4": ("aac", "mp2", "mp3", "ac3", "eac3", "dts", "opus", "flac", "alac", "mov_text", "dvd_subtitle"),
}
_LOSSLESS = ("pcm", "flac", "alac", "truehd", "mlp", "s302m", "wavpack", "wmalossless")
_GOPRO_TELEMETRY = b"gpmd"
_OF_NO_USE = (b"fdsc", b"dbgi")  # GoPro's aid to repairing the original, and DJI's debugging log
_REBUILT = (b"tmcd", b"text")  # timecode and chapter marks
_DATA_NAMES = {
    _GOPRO_TELEMETRY: "GoPro's telemetry",
    b"djmd": "DJI's telemetry",
    b"camm": "the camera's motion and GPS data",
    b"mebx": "Apple's notes on each frame, such as faces and lighting",
    b"rtmd": "Sony's notes on each frame, such as exposure and motion",
    b"mett": "the phone's notes on each frame",
}


class Converter(Protocol):
    def convert(self, packet: Packet) -> Iterator[Packet]: ...

    def flush(self) -> Iterator[Packet]: ...


def is_blu_ray(path: Path, clip: Clip) -> bool:
    """Whether to write AVCHD's kind of MPEG-TS, the only kind that holds AVCHD's sound unconverted."""
    sounds = [_codec_of(sound) for sound in clip.container.streams.audio]
    return path.suffix.lower() in (".mts", ".m2ts") and all(codec in _BLU_RAY for codec in sounds)


class Tracks:
    def __init__(
        self,
        clip: Clip,
        output: OutputContainer,
        blu_ray: bool,
        strip_location: bool,
        carried_tags: Callable[[dict[str, str]], dict[str, str]],
    ) -> None:
        self._clip, self._output, self._container = clip, output, output.format.name
        self._blu_ray, self._strip_location = blu_ray, strip_location
        self._converters: dict[int, Converter] = {}
        self._notes: list[str] = []
        self.dropped: list[str] = []
        self.kept: list[Stream] = []
        for source in clip.container.streams:
            if source.index == clip.video.index or self._needs_no_copy(source):
                continue
            if track := self._added(source):
                track.metadata.clear()
                track.metadata.update(source.metadata if source.type == "attachment" else carried_tags(source.metadata))
                track.disposition = source.disposition
                self.kept.append(source)
            else:
                self.dropped.append(self._name(source))

    def convert(self, packet: Packet) -> Iterator[Packet]:
        """Yield the packets to mux for one of the source's."""
        if converter := self._converters.get(packet.stream_index):
            yield from converter.convert(packet)

    def flush(self) -> Iterator[Packet]:
        for converter in self._converters.values():
            yield from converter.flush()

    def notes(self) -> list[str]:
        broken = sum(self.broken_packets().values())
        return self._notes + ([f"Skipped {broken} damaged packets of sound"] if broken else [])

    def broken_packets(self) -> dict[int, int]:
        """How many packets were damaged in each sound track that is carried, by its index."""
        converters = self._converters.items()
        return {index: sound.broken for index, sound in converters if isinstance(sound, CopiedSound | EncodedSound)}

    def _added(self, source: Stream) -> Stream | None:
        if isinstance(source, av.AudioStream):
            return self._added_sound(source)
        if source.type == "data":
            return self._added_data(source)
        if self._strip_location:  # a drone's subtitles give its place, and an attachment could hold anything
            return None
        if source.type == "subtitle" and source.codec_context is not None:
            return self._added_subtitles(source)
        if source.type == "attachment" and self._container == "matroska":
            return self._output.add_stream_from_template(source)
        return None

    def _added_sound(self, source: av.AudioStream) -> Stream | None:
        if source.codec_context is None or not source.codec_context.sample_rate or not source.codec_context.channels:
            return None
        clip, codec, fits = self._clip, _codec_of(source), self._can_copy(source)
        needs_header = codec == "aac" and not source.codec_context.extradata and self._output.name == "pipe:1"
        header = aac_header(source) if needs_header else None  # in a file, the muxer fills it in later
        fits = fits and bool(header or not needs_header)
        # These come in packets too long to cut between, and encoding them again loses nothing.
        coarse = codec in ("flac", "alac", "pcm_u8") or (codec.startswith("pcm") and clip.kind not in ("mov", "mpegts"))
        if fits and not coarse:
            track = self._output.add_stream_from_template(source)
            if header:
                track.codec_context.extradata = header
            pre_roll = self._container in QUICKTIME or (self._container == clip.kind == "matroska" and not clip.shift)
            if not pre_roll and codec != "opus" and hasattr(track.codec_context, "initial_padding"):
                track.codec_context.initial_padding = 0  # PyAV 19 copies it, but the sound that it hides is left out
            self._converters[source.index] = CopiedSound(source, track, clip.passthrough.seams, pre_roll)
            return track
        track = add_encoded_track(self._output, source, codec if fits else self._sound_codec_for(source))
        self._converters[source.index] = EncodedSound(source, track, clip.until)
        if not fits:
            self._notes.append(
                f"Converted {self._name(source)} to {_codec_of(track)}, so that it plays from this container"
            )
        return track

    def _sound_codec_for(self, source: av.AudioStream) -> str:
        lossless = _codec_of(source).startswith(_LOSSLESS)
        if self._container == "avi" or (lossless and self._container in ("mov", "matroska")):
            samples = source.codec_context.format  # unknown if none of the track was decoded on opening
            return "pcm_s24le" if lossless and (not samples or samples.bits > 16) else "pcm_s16le"
        return "libopus" if self._container == "webm" else "aac"

    def _added_subtitles(self, source: Stream) -> Stream | None:
        converted = None
        if self._can_copy(source):
            track = self._output.add_stream_from_template(source)
        elif _codec_of(source) in TEXT_CODECS and (converted := OWN_TEXT.get(self._container)):
            track = add_text_track(self._output, converted)
            self._notes.append(f"Converted {self._name(source)} to plain text, so that it plays from this container")
        else:
            return None
        self._converters[source.index] = Subtitles(_codec_of(source), track, converted, self._clip.until)
        return track

    def _added_data(self, source: Stream) -> Stream | None:
        """Add a data track if it is of a kind that FFmpeg can write back."""
        gopro = self._format_of(source) == _GOPRO_TELEMETRY and self._container in QUICKTIME
        broadcast = source.name in ("klv", "timed_id3") and self._container == "mpegts" and not self._strip_location
        if not gopro and not broadcast:
            return None
        track = self._output.add_stream_from_template(source)
        self._converters[source.index] = _Telemetry(track, self._strip_location)
        return track

    def _needs_no_copy(self, source: Stream) -> bool:
        if source.type == "data":
            kind = self._format_of(source)  # which a pipe does not tell
            return kind in _OF_NO_USE + _REBUILT if kind else "timecode" in source.metadata
        return bool(source.disposition & Disposition.timed_thumbnails)

    def _can_copy(self, source: Stream) -> bool:
        codec = _codec_of(source)
        playable = _BLU_RAY if self._blu_ray else _PLAYABLE.get(self._container)
        stays_in_mp4 = self._container == "mp4" and self._clip.path.suffix.lower() == ".mp4"
        if playable and codec not in playable and not stays_in_mp4:
            return False
        try:  # only writing a header tells for sure
            with av.open(io.BytesIO(), "w", format=self._container, **TAG_HANDLING) as trial:
                trial.add_stream_from_template(source)
                trial.start_encoding()
        except (av.FFmpegError, ValueError):
            return False
        return True

    def _format_of(self, source: Stream) -> bytes:
        formats = self._clip.extras.track_formats
        if source.index < len(formats):
            return formats[source.index]
        return _GOPRO_TELEMETRY if "GoPro MET" in source.metadata.get("handler_name", "") else b""

    def _name(self, source: Stream) -> str:
        if source.disposition & Disposition.attached_pic:
            return "the cover picture"
        if source.type == "attachment":
            return f"the attached file {source.metadata.get('filename', source.index)}"
        kind = self._format_of(source)
        if kind in _DATA_NAMES:
            return _DATA_NAMES[kind]
        noun = {"audio": "sound", "video": "picture"}.get(source.type, source.type)
        return f"{noun} track {source.index} ({_codec_of(source) or kind.decode('latin-1') or 'of an unknown kind'})"


class _Telemetry:
    def __init__(self, track: Stream, strip_location: bool) -> None:
        self._track, self._strip_location = track, strip_location
        self._last_dts: int | None = None

    def convert(self, packet: Packet) -> Iterator[Packet]:
        ticks = (packet.dts if packet.pts is None else packet.pts) or 0
        if self._last_dts is not None:
            ticks = max(ticks, self._last_dts + 1)  # muxers refuse a time that goes back
        packet.pts = packet.dts = self._last_dts = ticks
        if self._strip_location:
            packet.update(only_harmless(bytes(packet)))
        packet.stream = self._track
        yield packet

    def flush(self) -> Iterator[Packet]:
        yield from ()


def _codec_of(stream: Stream) -> str:
    if stream.codec_context is None:
        return (stream.name or "") if stream.type == "data" else ""
    return stream.codec_context.codec.canonical_name
