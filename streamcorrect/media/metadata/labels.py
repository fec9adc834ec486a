"""What an output says about itself: the source's tags, dates, timecode, marks and XMP, made true of the copy."""

from dataclasses import replace
from fractions import Fraction

from streamcorrect.media.decode.reader import Clip
from streamcorrect.media.decode.timeline import start_of
from streamcorrect.media.metadata import timecode, xmp
from streamcorrect.media.metadata.location import has_coordinates, only_harmless, without_place
from streamcorrect.media.metadata.marks import Mark, hilights_of
from streamcorrect.media.metadata.quicktime import Extras
from streamcorrect.media.metadata.tags import true_of_a_copy, with_dates_advanced

_CAMERA_NAMES = (b"manu", b"modl", b"\xa9mdl")


class Labels:
    def __init__(self, clip: Clip, strip_location: bool) -> None:
        self._clip, self._strip_location = clip, strip_location

    def carried(self, tags: dict[str, str]) -> dict[str, str]:
        """Edit the file's tags, or a track's, for the output. The timecode is left out, and written separately."""
        tags = with_dates_advanced(true_of_a_copy(tags), self._clip.skipped)
        if "name" in tags and "title" not in tags:
            tags["title"] = tags.pop("name")  # an MP4 track's is read as one and written as the other
        tags = without_place(tags) if self._strip_location else tags
        return {key: value for key, value in tags.items() if key.lower() != "timecode"}

    def file_tags(self, added: dict[str, str], comment: str, container: str) -> dict[str, str]:
        tags = self.carried(self._clip.tags)
        tags = {key: value for key, value in tags.items() if key.lower() != "comment"}
        names = {key.lower().rpartition(".")[2] for key in tags}
        tags |= {key: value for key, value in added.items() if key not in names}
        if container == "avi" and "creation_time" in tags and "date" not in names:
            tags["date"] = tags["creation_time"]  # the only date that it has
        return tags | ({"comment": comment} if comment else {})

    def timecode(self, rate: Fraction) -> str | None:
        """The timecode of the first frame, counted at the output's `rate`."""
        clip = self._clip
        owners = (clip.video.metadata, *(track.metadata for track in clip.container.streams), clip.tags)
        stated = next((value for tags in owners for key, value in tags.items() if key.lower() == "timecode"), None)
        if not stated:
            return None
        first = (clip.first.pts or 0) * clip.time_base
        skipped = round((clip.shift + first - start_of(clip.video)) * rate) if clip.skipped else 0
        return timecode.advanced(stated, skipped, rate, rate / clip.demuxer.rate)

    def marks(self) -> list[Mark]:
        marks = self._clip.passthrough.marks
        return [replace(m, title="") if self._strip_location and has_coordinates(m.title) else m for m in marks]

    def extras(self, tags: dict[str, str], is_left_alone: bool) -> Extras:
        """What to add to an MP4 or MOV file, once all its frames have been read."""
        clip, source = self._clip, self._clip.extras
        packet, user_data = source.xmp, source.user_data
        if clip.skipped or clip.until is not None or clip.passthrough.seams:
            packet = xmp.recut(packet, clip.skipped)
        if self._strip_location:
            packet = xmp.without_place(packet)
            names = ((kind, user_data[kind]) for kind in _CAMERA_NAMES if kind in user_data)
            user_data = {kind: name for kind, name in names if not has_coordinates(name.decode("latin-1"))}
        if is_left_alone:
            user_data = user_data | self._gopro_settings()
        source = source if is_left_alone else replace(source, dolby_vision={})
        return replace(source, tags=tags, xmp=packet, user_data=user_data, hilights=hilights_of(self.marks()))

    def _gopro_settings(self) -> dict[bytes, bytes]:
        """These let the copy be corrected later. A newer GoPro's also list its HiLights, each with a position."""
        settings = self._clip.extras.gopro_settings
        if not self._strip_location:
            return settings
        kept = {kind: content for kind, content in settings.items() if kind in (b"FIRM", b"SETT")}
        return kept | ({b"GPMF": only_harmless(settings[b"GPMF"])} if b"GPMF" in settings else {})
