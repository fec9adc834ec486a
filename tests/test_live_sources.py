"""Cameras on the web, devices and their microphones, a constant rate, and how a live run ends."""

import socket
import ssl
import subprocess
import threading
import time
from collections import deque
from contextlib import contextmanager, suppress
from dataclasses import replace
from fractions import Fraction
from functools import partial
from http.server import BaseHTTPRequestHandler, SimpleHTTPRequestHandler, ThreadingHTTPServer
from itertools import islice
from types import SimpleNamespace

import av
import cv2
import numpy as np
import pytest

from streamcorrect import MediaError, Settings, SettingsError
from streamcorrect.live.clock import ArrivalClock
from streamcorrect.live.encoder import Encoder
from streamcorrect.live.inputs import Input
from streamcorrect.live.session import Session
from tests.clips import LENS_FLAGS, LENS_ONLY, difference, ffmpeg, frames_of, pattern, rgb, write_clip
from tests.test_live import EXPECTED, fresh_picture, live
from tests.waiting import eventually, free_port, program


@pytest.fixture(autouse=True)
def no_proxy(monkeypatch):
    monkeypatch.setenv("no_proxy", "*")


@contextmanager
def web_server(handler, tls=None):
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        server.socket = tls.wrap_socket(server.socket, server_side=True) if tls else server.socket
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield f"{'https' if tls else 'http'}://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


class MotionJpegCamera(BaseHTTPRequestHandler):
    """At under 10 frames a second, and with no length on its parts."""

    def do_GET(self):
        jpeg = cv2.imencode(".jpg", pattern()[..., ::-1])[1].tobytes()
        self.send_response(200)
        self.send_header("Content-Type", "multipart/x-mixed-replace;boundary=frame")
        self.end_headers()
        with suppress(OSError):
            while True:
                self.wfile.write(b"--frame\r\nContent-Type: image/jpeg\r\n\r\n" + jpeg + b"\r\n")
                time.sleep(0.1)


def test_motion_jpeg_over_http_is_timed_as_it_arrives(tmp_path):
    with web_server(MotionJpegCamera) as address, live(f"{address}/stream", tmp_path / "out.mkv") as session:
        fresh_picture(session)
        first = session.source.frames.value
        eventually(lambda: session.results.number > 8)
        last = session.source.frames.value
    assert last.time - first.time == pytest.approx(last.decoded_at - first.decoded_at, rel=0.3)
    assert difference(rgb(frames_of(tmp_path / "out.mkv")[-1]), EXPECTED) < 5


def test_https_needs_a_certificate_that_is_trusted(tmp_path, monkeypatch):
    key, certificate = tmp_path / "key.pem", tmp_path / "certificate.pem"
    line = "req -x509 -newkey rsa:2048 -nodes -subj /CN=127.0.0.1 -addext subjectAltName=IP:127.0.0.1"
    subprocess.run([program("openssl"), *line.split(), "-keyout", key, "-out", certificate], check=True)
    (tls := ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)).load_cert_chain(certificate, key)
    with web_server(MotionJpegCamera, tls) as address:
        with pytest.raises(av.FFmpegError):
            Input.parse(address).connect()
        monkeypatch.setenv("SSL_CERT_FILE", str(certificate))
        with Input.parse(address, platform="linux").connect() as container:
            assert container.streams.video[0].codec_context.width == 160


@pytest.fixture
def site(tmp_path):
    source = write_clip(tmp_path / "in.mp4", [pattern()] * 30, audio="aac", options={"g": "10"})
    ffmpeg("-i", source, "-c copy -hls_time 0.3 -hls_list_size 0", tmp_path / "show.m3u8")
    with web_server(partial(SimpleHTTPRequestHandler, directory=tmp_path)) as address:
        yield address


@pytest.mark.parametrize("is_live", [False, True])
def test_hls_is_played_at_its_own_pace_with_its_sound_and_only_once(site, tmp_path, is_live):
    whole = (playlist := tmp_path / "show.m3u8").read_text().replace("TARGETDURATION:0", "TARGETDURATION:1")
    playlist.write_text(whole.replace("#EXT-X-ENDLIST", "") if is_live else whole)
    with live(f"{site}/show.m3u8", tmp_path / "out.mkv", loop=False) as session:
        first = eventually(lambda: session.source.frames.value)
        (closed := tmp_path / "closed").write_text(whole)
        closed.replace(playlist)
        session.wait()
    last = session.source.frames.value
    assert session.source.frames.number + session.source.skipped == 30 and session.source.has_audio
    assert last.time - first.time - (last.decoded_at - first.decoded_at) < 0.5  # it never runs ahead
    assert difference(rgb(frames_of(tmp_path / "out.mkv")[-1]), EXPECTED) < 4


@pytest.mark.parametrize("prefix", ["file://", "file:", "crypto+file://", "concat:"])
def test_a_playlist_cannot_name_a_file_here(site, tmp_path, prefix):
    playlist = "#EXTM3U\n#EXT-X-TARGETDURATION:1\n#EXTINF:1,\n{}\n#EXT-X-ENDLIST\n"
    (tmp_path / "web.m3u8").write_text(playlist.format("show0.ts"))
    (tmp_path / "local.m3u8").write_text(playlist.format(f"{prefix}{tmp_path / 'show0.ts'}"))
    Input.parse(f"{site}/web.m3u8").connect().close()
    with pytest.raises(av.FFmpegError):
        Input.parse(f"{site}/local.m3u8").connect()


def test_an_rtsp_camera_that_refuses_tcp_is_read_over_udp(tmp_path, spawn):
    port, rtp = free_port(), free_port(socket.SOCK_DGRAM) & ~1
    config = f"rtspAddress: 127.0.0.1:{port}\nrtspTransports: [udp]\npaths: {{all_others: }}\n"
    config += f"rtpAddress: 127.0.0.1:{rtp}\nrtcpAddress: 127.0.0.1:{rtp + 1}\n"
    (tmp_path / "mediamtx.yml").write_text(config + "hls: false\nwebrtc: false\nsrt: false\nrtmp: false\n")
    spawn(program("mediamtx"), "mediamtx.yml", cwd=tmp_path)
    source, address = write_clip(tmp_path / "in.mp4", [pattern()] * 10), f"rtsp://127.0.0.1:{port}/cam"
    with live(address) as session:
        eventually(lambda: "404" in session.source.status)
        sending = ["-v", "error", "-re", "-stream_loop", "-1", "-i", source, "-c", "copy", "-f", "rtsp", address]
        spawn(program("ffmpeg"), "-nostdin", *sending)
        assert difference(rgb(fresh_picture(session)), EXPECTED) < 5


DEVICES = {
    "v4l2": [("/dev/video10", "Logitech BRIO"), ("/dev/video2", "Logitech BRIO"), ("/dev/video0", "Built-in: Built")],
    "alsa": [("hw:CARD=BRIO", "Logitech BRIO, USB Audio\nDirect"), ("sysdefault:CARD=BRIO", "Logitech BRIO, USB")],
    "dshow": [
        ("a", "Built-in", "video"),
        ("m", "Microphone (Logitech BRIO)", "audio"),
        ("b", "Logitech BRIO", "video"),
    ],
    "avfoundation": [("0", "Built-in", "video"), ("1", "Logitech BRIO", "video"), ("0", "Logitech BRIO", "audio")],
}


@pytest.fixture
def devices(monkeypatch):
    def listed(kind):
        return [SimpleNamespace(name=name, description=text, media_types=rest) for name, text, *rest in DEVICES[kind]]

    monkeypatch.setattr(av, "enumerate_input_devices", listed)


@pytest.mark.parametrize(
    ("platform", "text", "camera", "microphone"),
    [
        ("linux", "2", "/dev/video2", "sysdefault:CARD=BRIO"),
        ("linux", "brio", "/dev/video2", "sysdefault:CARD=BRIO"),
        ("darwin", "1", "1:none", "none:0"),
        ("win32", "1", "video=b", "audio=m"),
        ("win32", "Brio", "video=b", "audio=m"),
    ],
)
def test_cameras_by_index_or_name_and_their_microphones(devices, platform, text, camera, microphone):
    given = Input.parse(text, platform=platform)
    assert (given.address, given.microphone("", platform).address) == (camera, microphone)
    with pytest.raises(MediaError, match=r"cameras here: Built-in.*, Logitech BRIO\)"):
        Input.parse("absent", platform=platform)
    with pytest.raises(MediaError, match=r"called Built-in \(microphones here: .*BRIO"):
        Input.parse("0", platform=platform).microphone("", platform)


@pytest.mark.parametrize(
    ("platform", "key", "expected"), [("linux", "input_format", ["mjpeg", None]), ("win32", "framerate", ["30", "25"])]
)
def test_a_camera_that_refuses_is_asked_for_something_else(devices, monkeypatch, platform, key, expected):
    asked = []

    def refuses_once(address, mode, kind, options, **others):
        asked.append(options)
        if len(asked) == 1:
            raise av.error.ArgumentError(22, "Invalid argument")
        return "opened"

    monkeypatch.setattr(av, "open", refuses_once)
    assert Input.parse("brio", (1920, 1080), platform).connect() == "opened"
    assert [(options.get(key), options["video_size"]) for options in asked] == [(v, "1920x1080") for v in expected]


def test_a_macs_camera_is_asked_for_1080p_and_then_720p(devices):
    sizes = [options.get("video_size") for options in Input.parse("0", platform="darwin").attempts]
    assert list(dict.fromkeys(sizes)) == ["1920x1080", "1280x720", None]


def test_a_camera_that_says_try_again_between_frames_stays_open(tmp_path, monkeypatch):
    path, opened = write_clip(tmp_path / "in.mp4", [pattern()] * 30), []

    @contextmanager
    def camera(given):
        with av.open(str(path)) as container:
            opened.append(packets := container.demux())

            def demux(*streams):
                yield from islice(packets, 1)
                raise av.BlockingIOError(11, "Resource temporarily unavailable")

            stand_in = SimpleNamespace(demux=demux, streams=container.streams, format=container.format)
            yield stand_in, container.streams.video[0]

    monkeypatch.setattr(Input, "open", camera)
    with Session(Input("camera", "camera", ""), Settings(**LENS_ONLY)) as session:
        eventually(lambda: session.source.frames.number + session.source.skipped >= 20)
        assert len(opened) == 1


def test_two_clocks_are_matched_by_what_came_soonest_and_through_a_drift():
    clock, random = ArrivalClock(), np.random.default_rng(0)
    for now in np.arange(0.5, 3600, 0.1):
        recorded = min(now, 2 * now - 1) - random.exponential(0.02)  # the first had queued up
        offset = clock.offset(stamp := 1000 + 0.9998 * recorded, now)
        assert now < 3 or stamp + offset == pytest.approx(recorded, abs=0.015)


def test_a_microphone_is_recorded_beside_the_camera(tmp_path):
    camera = Input("camera", "camera", "color=gray:160x90:30,realtime", "lavfi")
    microphone = Input("microphone", "microphone", "sine=440:r=44100:samples_per_frame=64,arealtime", "lavfi")
    with Session(camera, Settings(**LENS_ONLY), [str(tmp_path / "out.mkv")], microphone=microphone) as session:
        eventually(lambda: session.meter.frames > 30)
    with av.open(str(tmp_path / "out.mkv")) as container:
        samples = np.concatenate([sound.to_ndarray()[0] for sound in container.decode(audio=0)])
    assert np.abs(np.fft.rfft(samples)).argmax() * 48000 / len(samples) == pytest.approx(440, abs=20)

    absent = replace(microphone, address="no such filter")
    with (
        pytest.raises(MediaError, match="cannot read microphone"),
        Session(camera, Settings(**LENS_ONLY), [str(tmp_path / "mute.mkv")], microphone=absent) as session,
    ):
        session.wait()
    with pytest.raises(SettingsError, match="--to"):
        Session(camera, Settings(**LENS_ONLY), microphone=microphone)


@pytest.mark.parametrize("true_rate", [15, 30, 60])
def test_a_bitrate_holds_whatever_the_picture_and_the_true_frame_rate(true_rate):
    random, coded, encoder = np.random.default_rng(0), [], None
    for index in range(7 * true_rate):
        grain = random.integers(-25, 25, (90, 160, 1)) * (index // true_rate not in (2, 3))
        frame = av.VideoFrame.from_ndarray((pattern() + grain).astype(np.uint8), "rgb24").reformat(format="yuv420p")
        encoder = encoder or Encoder(frame, Fraction(30), False, Settings.of(bitrate="500k"))
        coded += encoder.encode(frame, index / true_rate, deque())
    coded += encoder.flush()
    seconds = np.bincount([int(packet.time) for packet in coded], [8 * len(packet.data) for packet in coded])
    assert len(coded) == 7 * true_rate
    assert seconds[1:].mean() == pytest.approx(500_000, rel=0.1) and seconds.max() <= 1.5 * 500_000


def test_a_run_that_gave_nothing_fails(cli, clip, tmp_path):
    nobody, flags = f"tcp://127.0.0.1:{free_port()}", ("--port", "0", "--no-browser", *LENS_FLAGS)
    ran = cli("live", nobody, "--to", tmp_path / "out.mkv", "--seconds", "0.3", *flags)
    assert ran.status == 1 and ran.refused("no picture came from") and not (tmp_path / "out.mkv").exists()
    assert cli("live", clip, "--to", nobody, *flags).refused("nothing was sent to", nobody)
    assert cli("live", clip, "--to", tmp_path / "out.mkv", *flags).status == 0


def test_a_run_does_not_end_while_its_lens_search_is_at_work(clip, monkeypatch):
    """Python would stop that thread inside OpenCV, which aborts the process."""
    searching, ended = threading.Event(), threading.Event()

    def search(source, settings, cancel, found):
        searching.set()
        cancel.wait()
        time.sleep(0.2)
        ended.set()

    monkeypatch.setattr("streamcorrect.live.switcher.find_live_lens", search)
    with live(clip, lens="auto"):
        eventually(searching.is_set)
    assert ended.is_set()
