"""Where `--to` sends the result. Each sink has a thread and a bounded queue, so a slow one holds up nobody."""

import logging
import re
import threading
from contextlib import suppress
from pathlib import Path
from queue import Empty, Full, Queue

import av
from av.container import OutputContainer

from streamcorrect.atomic import numbered
from streamcorrect.errors import MediaError, SettingsError
from streamcorrect.live.addresses import NETWORK_FORMATS, back_off, scheme, shown
from streamcorrect.live.encoder import Coded
from streamcorrect.live.video_encoder import CLOCK
from streamcorrect.media.decode.opening import PIPE, file_url
from streamcorrect.media.metadata import sei
from streamcorrect.media.metadata.nal import Framing

log = logging.getLogger(__name__)

# Formats that are whole up to any point, so that a recording survives a kill.
_RECORDINGS = {".ts": "mpegts", ".mkv": "matroska", ".mp4": "mp4", ".mov": "mov", ".flv": "flv"}
_OPTIONS = {
    "mpegts": {"pes_payload_size": "0", "omit_video_pes_length": "0"},
    "rtsp": {"rtsp_transport": "tcp"},
    "flv": {"flvflags": "no_duration_filesize"},
    "matroska": {"cluster_time_limit": "500", "write_crc32": "0"},  # a checksum would not survive `_unmark`
    "mp4": {"movflags": "frag_keyframe+empty_moov+default_base_moof", "frag_duration": "500000"},
    "mov": {"movflags": "frag_keyframe+empty_moov", "frag_duration": "500000"},
}
_PROMPT = {"flush_packets": "1", "max_interleave_delta": "1"}
_NETWORK = {"rw_timeout": "3000000", "timeout": "3000000"}
_HEADER = 1 << 16  # bytes
_QUEUED, _QUEUED_TO_DISK = 80, 5000  # packets: about a second, and about a minute


class PacketSink:
    """A network address, which is reconnected when lost; or a recording or pipe, whose loss ends the run."""

    def __init__(self, target: str) -> None:
        self.name, self.status = shown(target), "connecting"
        self.path: Path | None = None
        self.has_sent = False
        self._kind = scheme(target)
        if self._kind:
            if self._kind not in NETWORK_FORMATS:
                raise SettingsError(f"cannot send to {self._kind}:// addresses, only {', '.join(NETWORK_FORMATS)}")
            self._address, self._format = self._kind + target.strip()[len(self._kind) :], NETWORK_FORMATS[self._kind]
        elif Path(target) == PIPE:
            self._address, self._format, self.name = "pipe:1", "mpegts", "standard output"
        elif (suffix := Path(target).suffix.lower()) in _RECORDINGS:
            self._address, self._format, self.path = file_url(Path(target)), _RECORDINGS[suffix], Path(target)
        else:
            raise SettingsError(f"--to takes an address, -, virtualcam, or a file ending in {', '.join(_RECORDINGS)}")
        self._may_replace = bool(self.path and self.path.exists())  # a run is refused then, unless told to overwrite
        self._queue: Queue[Coded] = Queue(_QUEUED_TO_DISK if self.path else _QUEUED)
        self._broken_off, self._ended = False, threading.Event()
        self.streams: list[av.stream.Stream] = []
        self.comment = ""
        self.has_corrected = True  # whether any frame so far was corrected

    def offer(self, packet: Coded) -> None:
        """Queue a packet without waiting. After an overflow, packets are dropped until the next keyframe."""
        self._broken_off = self._broken_off and not packet.starts_picture
        try:
            if not self._broken_off:
                self._queue.put_nowait(packet)
        except Full:
            self._broken_off = True
            if not self.path:
                self._discard()

    def end(self) -> None:
        """Say that no more packets will come. `run` returns once it has written those in the queue."""
        self._ended.set()

    def run(self) -> None:
        pauses = back_off()
        while not self._ended.is_set() or (self.status != "sending" and self.path and not self._queue.empty()):
            try:
                self._send()
            except av.FFmpegError as error:
                reason = str(error.strerror).lower()  # the rest of FFmpeg's text holds the whole address
                if not self._kind:
                    raise MediaError(f"cannot write {self.name}: {reason}") from None
                pauses = back_off() if self.status == "sending" else pauses
                if self.status != (status := f"reconnecting: {reason}"):
                    log.warning("Cannot send to %s: %s; trying again", self.name, reason)
                self.status = status
                self._ended.wait(next(pauses))
                self._discard()
        if self.comment and not self.has_corrected and self.has_sent and self.path and self.path.is_file():
            self._unmark(self.path)

    def _unmark(self, recording: Path) -> None:
        """Remove the mark from a recording that was never corrected. It was written before that could be known."""
        with recording.open("r+b") as file:
            for found in re.finditer(re.escape(self.comment.encode()), file.read(_HEADER)):
                file.seek(found.start())
                file.write(b" " * len(found[0]))

    def _send(self) -> None:
        while (packet := self._next()) and not packet.starts_picture:
            pass
        if not packet:
            return
        if self.path and not self._may_replace:
            self._claim_a_name(self.path)
        options = _PROMPT | _OPTIONS[self._format] | (_NETWORK if self._kind else {})
        if self._kind == "udp":
            options["pkt_size"] = "1316"  # whole TS packets
        if self._format == "flv":
            options.pop("timeout", None)  # to RTMP it means: be the server
        if self._format == "rtsp":
            del options["rw_timeout"]  # it opens its own connection, which obeys `timeout`
        output = av.open(self._address, "w", format=self._format, container_options=options, options=dict(options))
        try:
            self._write(output, packet)
        except av.FFmpegError:
            with suppress(av.FFmpegError):
                output.close()
            raise
        output.close()

    def _claim_a_name(self, wanted: Path) -> None:
        """Take another name if a file has appeared under this one while we waited for the first picture."""
        for path in numbered(wanted):
            with suppress(FileExistsError):
                path.touch(exist_ok=False)
                break
        if path != wanted:
            log.warning("%s has appeared since the start, so the recording goes to %s", wanted, path)
        self.path, self.name, self._address, self._may_replace = path, str(path), file_url(path), True

    def _write(self, output: OutputContainer, first: Coded) -> None:
        output.metadata.update({"comment": self.comment} if self.comment else {})
        streams = [output.add_stream_from_template(stream) for stream in self.streams]
        coded: Coded | None = first
        while coded:
            if coded.time >= first.time:
                packet = av.Packet(self._content(coded))
                packet.stream, packet.time_base, packet.is_keyframe = streams[coded.stream], CLOCK, coded.is_keyframe
                packet.pts = packet.dts = round((coded.time - first.time) / CLOCK)
                packet.duration = round(coded.duration / CLOCK)
                output.mux(packet)
                self.status, self.has_sent = "sending", True
            coded = self._next()

    def _content(self, coded: Coded) -> bytes:
        """MPEG-TS has no tags, so there the comment goes inside each keyframe."""
        is_marked = self._format == "mpegts" and coded.starts_picture and self.has_corrected and self.comment
        return (
            Framing("h264").with_messages(coded.data, [sei.comment_message(self.comment)]) if is_marked else coded.data
        )

    def _next(self) -> Coded | None:
        while not (self._ended.is_set() and self._queue.empty()):
            with suppress(Empty):
                return self._queue.get(timeout=0.1)
        return None

    def _discard(self) -> None:
        with suppress(Empty):
            while True:
                self._queue.get_nowait()
