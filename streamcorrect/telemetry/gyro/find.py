"""The gyro record that goes with a clip."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import av

from streamcorrect.media.decode.opening import open_video
from streamcorrect.telemetry.dji import TRACK_NAMES
from streamcorrect.telemetry.gyro.dji import dji_log
from streamcorrect.telemetry.gyro.gcsv import read_gcsv
from streamcorrect.telemetry.gyro.gopro import gopro_log
from streamcorrect.telemetry.gyro.insta360 import insta360_log
from streamcorrect.telemetry.gyro.log import GyroLog, Payload


def gyro_of(clip: Path, beside: Path | None) -> GyroLog | None:
    """Read the log that lies `beside` the clip if there is one, and otherwise the camera's own."""
    if beside:
        return read_gcsv(beside)
    with clip.open("rb") as file:
        in_trailer = insta360_log(file)
    return in_trailer or gopro_log(_payloads(clip, ("GoPro MET",))) or dji_log(_payloads(clip, TRACK_NAMES))


def _payloads(clip: Path, track_names: tuple[str, ...]) -> Iterator[Payload]:
    """Yield the track's packets as far as they can be read. The pass that corrects the clip reports any damage."""
    with open_video(clip) as (container, _), suppress(av.FFmpegError):
        for track in container.streams.data:
            if any(name in track.metadata.get("handler_name", "") for name in track_names):
                for packet in container.demux(track):
                    if packet.size and packet.pts is not None and packet.time_base:
                        start, length = (
                            float(ticks * packet.time_base) for ticks in (packet.pts, packet.duration or 0)
                        )
                        yield Payload(start, start + length, bytes(packet))
                return
