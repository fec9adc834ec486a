"""The gyro record that goes with a clip."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import av

from streamcorrect.media.decode.opening import open_video
from streamcorrect.telemetry.gyro.dji import dji_log
from streamcorrect.telemetry.gyro.gcsv import read_gcsv
from streamcorrect.telemetry.gyro.gopro import gopro_log
from streamcorrect.telemetry.gyro.log import GyroLog, Payload


def gyro_of(clip: Path, beside: Path | None) -> GyroLog | None:
    """The log `beside` it, or else the camera's own."""
    if beside:
        return read_gcsv(beside)
    return gopro_log(_payloads(clip, ("GoPro MET",))) or dji_log(_payloads(clip, ("DJI meta", "CAM meta")))


def _payloads(clip: Path, track_names: tuple[str, ...]) -> Iterator[Payload]:
    """Damage ends them; the pass that corrects the clip reports it."""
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
