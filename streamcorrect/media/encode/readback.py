"""Reading a finished output back before it takes its name: is it whole, and what of the source does it lack?"""

import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from fractions import Fraction
from pathlib import Path

import av
from av.stream import Stream

from streamcorrect.media.decode.opening import TAG_HANDLING, file_url
from streamcorrect.media.decode.reader import Clip
from streamcorrect.media.decode.timeline import span_of
from streamcorrect.media.encode.encoders import QUICKTIME
from streamcorrect.media.metadata.quicktime import read_extras
from streamcorrect.media.metadata.tags import true_of_a_copy

_SLACK = Fraction(1, 4)  # seconds; codecs pad their ends
_BOOKKEEPING_TAGS = ("handler_name", "creation_time")  # of a track
_SIDE_DATA_NAMES = {
    "A53_CC": "the closed captions",
    "DOVI_METADATA": "the Dolby Vision metadata (the HDR picture and its colour tags are kept)",
    "DYNAMIC_HDR_PLUS": "the HDR10+ metadata",
    "DYNAMIC_HDR_VIVID": "the HDR Vivid metadata",
    "AMBIENT_VIEWING_ENVIRONMENT": "the HDR ambient viewing metadata",
    "MASTERING_DISPLAY_METADATA": "the HDR mastering display metadata",
    "CONTENT_LIGHT_LEVEL": "the HDR content light level",
    "ICC_PROFILE": "the ICC colour profile",
}
# These describe the old bitstream, or are carried in another form.
_UNREMARKABLE_SIDE_DATA = {
    *("PANSCAN", "AFD", "SEI_UNREGISTERED", "FILM_GRAIN_PARAMS", "DOVI_RPU_BUFFER", "STEREO3D", "SPHERICAL"),
    *("DISPLAYMATRIX", "GOP_TIMECODE", "S12M_TIMECODE"),
}
_MAKERS_PREFIX = re.compile(r"^com\.(apple\.quicktime\.)?")
_TAG_NAMES = {"creation_time": "recording date"}


@dataclass(frozen=True)
class Contents:
    """What a file holds."""

    tags: list[tuple[str, str]]  # the file's and its tracks'
    marks: int
    extras: set[str] = field(default_factory=set)
    frames: int = 0
    picture: tuple[Fraction, Fraction] = (Fraction(0), Fraction(0))  # when it begins and ends
    sound_ends: list[Fraction] = field(default_factory=list)


def read_contents(path: Path, kind: str) -> Contents:
    """Read a file's packets and tags. Nothing is decoded, so this costs little."""
    counts, begins, ends = Counter[int](), dict[int, Fraction](), dict[int, Fraction]()
    with av.open(file_url(path), "r", kind, **TAG_HANDLING) as container:
        for packet in container.demux():
            if kind == "avi":
                packet.pts = packet.dts  # it has one time for each, and the other is FFmpeg's guess
            if packet.size and (span := span_of(packet)):
                index = packet.stream.index
                if kind in QUICKTIME and packet.stream.type == "video":
                    # There a length is the gap to the next packet decoded, which may be another frame's.
                    span = (span[0], min(span[1], span[0] + _SLACK))
                if not packet.is_discard:
                    counts[index] += 1
                    begins[index] = min(begins.get(index, span[0]), span[0])
                ends[index] = max(ends.get(index, span[1]), span[1])
        sound_ends = [ends[sound.index] for sound in container.streams.audio if ends.get(sound.index, 0) > 0]
        tags = [tag for owner in (container, *container.streams) for tag in owner.metadata.items()]  # type: ignore[attr-defined]
        video = next((stream.index for stream in container.streams.video), -1)
        marks = len(container.chapters())
    extras = read_extras(path).held if kind in QUICKTIME else set()
    picture = (begins.get(video, Fraction(0)), ends.get(video, Fraction(0)))
    return Contents(tags, marks, extras, counts[video], picture, sound_ends)


def discrepancy(clip: Clip, begins: Fraction, broken: dict[int, int], written: Contents) -> str | None:
    """How the output differs from what was read, if it does.

    `begins` is the time given to its first frame, and `broken` counts the damaged packets of each sound track."""
    passthrough = clip.passthrough
    if written.frames != passthrough.frames:
        return f"it has {written.frames} of the {passthrough.frames} frames"
    length, written_length = passthrough.ends[clip.video.index] - begins, written.picture[1] - written.picture[0]
    if abs(written_length - length) > _SLACK + passthrough.last_duration:
        return f"it lasts {float(written_length):.2f} s instead of {float(length):.2f} s"
    ends = {index: passthrough.ends[index] for index in broken if passthrough.ends.get(index, 0) > _SLACK}
    if len(written.sound_ends) < len(ends):
        return f"it has {len(written.sound_ends)} of the {len(ends)} sound tracks"
    for end in (end for index, end in ends.items() if not broken[index]):
        drift = min(abs(written_end - written.picture[0] - (end - begins)) for written_end in written.sound_ends)
        if drift > _SLACK:
            return f"its sound ends {float(drift):.2f} s from where it should"
    return None


def lost_side_data(not_carried: set[str]) -> list[str]:
    """Name those of FFmpeg's kinds of side data that a user would miss."""
    kinds = sorted(not_carried - _UNREMARKABLE_SIDE_DATA)
    return [_SIDE_DATA_NAMES.get(kind, f"data inside the frames ({kind.lower().replace('_', ' ')})") for kind in kinds]


def lost_tags(file_tags: dict[str, str], tracks: Iterable[Stream], written: list[tuple[str, str]]) -> list[str]:
    """Name the tags that were not written. A container may rename a tag, or respell its value, but not both."""
    track_tags = [tag for track in tracks for tag in true_of_a_copy(track.metadata).items()]
    wanted = [*file_tags.items(), *(tag for tag in track_tags if tag[0].lower() not in _BOOKKEEPING_TAGS)]
    keys, values = {key.lower() for key, _ in written}, {value for _, value in written} | {"und"}
    lost = [key.lower() for key, value in wanted if key.lower() not in keys and value not in values]
    names = dict.fromkeys(_TAG_NAMES.get(key) or _MAKERS_PREFIX.sub("", key) for key in lost)
    return [f"these tags: {', '.join(names)}"] if names else []
