"""Counting the frames that a damaged file has lost: broken, missing from its middle, or cut off its end."""

from collections import Counter
from fractions import Fraction
from itertools import takewhile
from pathlib import Path

import av
from av.container import InputContainer

from streamcorrect.errors import MediaError
from streamcorrect.media.decode.opening import BARE_STREAMS, kind_of
from streamcorrect.media.decode.timeline import BROADCAST, Packet, span_of

# Broken frames are skipped until they pass both this count and this share of the packets.
_MOST_BROKEN, _BROKEN_SHARE = 30, 0.1
_STEADY_SHARE = 0.9  # of the steps between frames; with fewer alike, the rate varies and a long step is no hole
_UNREAD_SHARE = 0.05  # of a file's bytes
_TS_PACKETS, _BLOCK_HEADER = (188, 192, 204), 64  # bytes
_ASF_PROPERTIES = bytes.fromhex("a1dcab8c47a9cf118ee400c00c205365")


class Damage:
    def __init__(self, path: Path, container: InputContainer, video: av.VideoStream, rate: Fraction) -> None:
        self._path, self._container, self._video, self._rate = path, container, video, rate
        self._kind = kind_of(container)
        self._packets = self.broken = self._undecoded = self._last_dts = self._read_to = self._largest = 0
        self._reached, self._frames, self.backward = Fraction(0), 0, 0
        self._steps, self._first_seen = Counter[float](), dict[float, float]()
        self._latest: float | None = None
        self._at_end: list[str] = []
        self._has_ended = False
        self._copied_times: list[float] = []
        self._copied_broken = 0
        # A frame for each packet, that is. Other codecs, two fields or a seek give fewer with nothing wrong.
        self.expects_every_frame = video.codec_context.name in ("h264", "hevc")

    def note_packet(self, packet: Packet) -> None:
        """Count a packet of any track, while it still has the file's own times."""
        if span := span_of(packet):
            self._reached = max(self._reached, span[1])
        self._read_to = max(self._read_to, (packet.pos or 0) + packet.size)
        self._largest = max(self._largest, packet.size)
        if packet.stream_index == self._video.index:
            self._packets += not packet.is_discard
            self._last_dts = packet.dts or self._last_dts

    def note_broken(self, frames: int) -> None:
        self.broken += frames
        if self.broken > max(_MOST_BROKEN, _BROKEN_SHARE * max(self._packets, self._video.frames)):
            raise MediaError(
                f"{self._path} is too damaged: {self.broken} of its first {self._packets} frames are broken"
            )

    def note_late_start(self, seconds: Fraction) -> None:
        """Record the time from the first stored frame to the first that decodes."""
        self._undecoded = round(seconds * self._rate) if self._kind in BROADCAST else 0

    def note_frame(self, time: float, went_back: bool, is_wanted: bool) -> None:
        """Count a frame. One outside the trim is not `is_wanted`, and gaps there are no damage."""
        self._frames += 1
        self.backward += went_back and is_wanted
        if self._latest is not None and is_wanted:
            step = round(time - self._latest, 4)
            self._steps[step] += 1
            self._first_seen.setdefault(step, max(self._latest, 0))
        self._latest = time

    def note_copied(self, packet: Packet) -> None:
        """Count a video packet that is passed on without being decoded."""
        self._copied_broken += packet.is_corrupt
        ticks = packet.dts if self._kind == "avi" else packet.pts
        if ticks is not None and not packet.is_discard:
            self._copied_times.append(float(ticks * packet.time_base))

    def note_end(self, readable: bool) -> None:
        """Record that the file has run out, or has become unreadable."""
        self._has_ended = True
        if missing := self._cut_off():
            self._at_end.append(f"The file is cut short: about {missing} frames are missing from its end")
        elif self._ends_abruptly():
            self._at_end.append("The file is cut short, by how much it does not say")
        elif not readable or self._has_unread_end():
            self._at_end.append("The end of the file is damaged, so the output ends early")

    def notes(self) -> list[str]:
        notes = [f"Skipped or patched {self.broken} damaged frames"] if self.broken else []
        if self._undecoded > 0:
            notes.append(f"The first {self._undecoded} frames are missing the keyframe that they need, and are lost")
        missing, first = self._holes()
        all_listed = self._kind == "mov" and self._frames >= self._packets  # so its holes are as recorded
        if missing > self.broken and not all_listed:
            notes.append(f"About {missing} frames are missing from the source, first at {first:.1f} s")
        unseen = self._packets - self._frames
        if self.expects_every_frame and self._has_ended and unseen > max(self.broken, self._undecoded, missing):
            notes.append(f"{unseen} of the source's frames are damaged, or need one that is missing, and are lost")
        if self.backward > 1:
            notes.append(f"The times of {self.backward} frames go backward, so they pass in an instant")
        return notes + self._at_end

    def notes_on_copy(self) -> list[str]:
        """Say what the packets show of the damage, when they have been copied and not decoded."""
        notes = [f"{self._copied_broken} frames are damaged, as they are in the source"] if self._copied_broken else []
        self._steps, self._first_seen, self._latest = Counter(), {}, None
        for time in sorted(self._copied_times):
            self.note_frame(time, went_back=False, is_wanted=True)
        missing, first = self._holes()
        if missing and self._kind != "mov":  # whose index lists every frame, so its holes are as recorded
            notes.append(f"About {missing} frames are missing from the source, first at {first:.1f} s")
        return notes + self._at_end

    def _holes(self) -> tuple[int, float]:
        if not self._steps or not (usual := self._steps.most_common(1)[0][0]):
            return 0, 0
        steady = sum(count for step, count in self._steps.items() if abs(step - usual) < usual / 4)
        holes = [step for step in self._steps if step > 1.75 * usual]
        if not holes or steady < _STEADY_SHARE * self._steps.total():
            return 0, 0
        missing = sum((round(step / usual) - 1) * self._steps[step] for step in holes)
        return missing, min(self._first_seen[step] for step in holes)

    def _cut_off(self) -> int:
        """How many frames the file promised beyond those that it holds."""
        if self._kind == "mov":
            entries, size = self._video.index_entries, self._container.size or 0
            backwards = (entries[index] for index in reversed(range(len(entries))))
            return sum(1 for _ in takewhile(lambda entry: 0 < size < entry.pos + entry.size, backwards))
        if self._kind == "avi":
            slots = self._last_dts + 1  # its header counts these, and some are left empty
            return max((self._video.frames - slots) * self._packets // slots - 1, 0)
        if self._kind != "flv" and self._kind in (*BROADCAST, *BARE_STREAMS):
            return 0  # they promise nothing
        short = (Fraction(self._container.duration or 0, av.time_base) - self._reached) * self._rate
        return round(short) if short > 2 + self._rate / 10 else 0

    def _ends_abruptly(self) -> bool:
        """Whether a file that states no duration stops in the middle of a block."""
        size = self._container.size or 0
        if size <= 0:
            return False
        if self._kind == "mpegts":
            return all(size % length for length in _TS_PACKETS)
        if self._kind == "asf":
            with self._path.open("rb") as file:
                properties = file.read(1 << 16).partition(_ASF_PROPERTIES)[2]
            return size < int.from_bytes(properties[24:32], "little")
        return self._kind == "matroska" and not self._container.duration and size - self._read_to > _BLOCK_HEADER

    def _has_unread_end(self) -> bool:
        size = self._container.size or 0
        unread = size - self._read_to
        return self._kind in BROADCAST and unread > max(_UNREAD_SHARE * size, 2 * self._largest + 8192)
