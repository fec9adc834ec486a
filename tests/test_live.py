"""Live sources and sinks, with real servers on loopback."""

import json
import logging
import os
import socket
import subprocess
import threading
from contextlib import contextmanager, suppress
from urllib.error import HTTPError
from urllib.request import Request, urlopen

import av
import numpy as np
import pytest

from streamcorrect import Corrector, MediaError, Settings, find_lens
from streamcorrect.lens.estimation.measure import distance
from streamcorrect.lens.profiles import profile_json
from streamcorrect.live.addresses import shown
from streamcorrect.live.inputs import Input
from streamcorrect.live.server import serving
from streamcorrect.live.session import Session
from streamcorrect.media.decode.reader import open_clip
from streamcorrect.networks.student import Student
from tests.clips import LENS_FLAGS, LENS_ONLY, SIZE, difference, frames_of, pattern, rgb, write_clip
from tests.conftest import COMMAND
from tests.scenes import COURTYARD, LENS
from tests.waiting import eventually, free_port, is_listening, program

EXPECTED = Corrector(SIZE, **LENS_ONLY)(pattern())


@pytest.fixture
def steady(tmp_path):
    return write_clip(tmp_path / "steady.mp4", [pattern()] * 30, audio="aac")


def live(source, *targets, loop=True, **settings):
    return Session(
        Input.parse(str(source)), Settings.of(**LENS_ONLY | settings), [str(target) for target in targets], loop
    )


def fresh_picture(session):
    """The next result that is no repeat."""
    number = session.results.number
    return eventually(
        lambda: session.results.number > number and session.results.value.decoded_at and session.results.value
    ).after


@pytest.mark.parametrize(
    ("address", "expected"),
    [
        ("rtsp://admin:secret@cam.test:554/live", "rtsp://cam.test:554/…"),
        ("rtmp://ingest.test/app/secret", "rtmp://ingest.test/…"),
        ("rtsp://cam.test?password=secret", "rtsp://cam.test/…"),
        ("rtsp://admin:secret/more@cam.test/", "rtsp://…"),
        ("udp://127.0.0.1:5000", "udp://127.0.0.1:5000"),
    ],
)
def test_addresses_are_shown_without_secrets(address, expected):
    assert shown(address) == expected


def test_a_file_is_recorded_to_several_places_with_its_sound_in_sync(tmp_path):
    source = tmp_path / "flash.mkv"
    flash = "color=black:160x90:30:d=3,geq=lum='16+60*T':cb=128:cr=128[out0];"
    flash += "aevalsrc='sin(3000*t)*gte(t,2)':d=3[out1]"
    subprocess.run([program("ffmpeg"), "-v", "error", "-f", "lavfi", "-i", flash, "-c:a", "aac", source], check=True)
    targets = [tmp_path / f"out.{ending}" for ending in ("ts", "mp4", "mkv")]
    with live(source, *targets, loop=False) as session:
        session.wait()
    for target in targets:
        # A frame's brightness tells its time in the source, whichever frames were dropped.
        lit = 2 + np.median([frame.time - (frame.to_ndarray()[:90].mean() - 16) / 60 for frame in frames_of(target)])
        with av.open(str(target)) as container:
            loud = next(frame.time for frame in container.decode(audio=0) if np.abs(frame.to_ndarray()).max() > 0.3)
        assert loud == pytest.approx(lit, abs=0.12)
    with pytest.raises(MediaError, match="--overwrite"):
        live(source, targets[0])


@pytest.mark.parametrize(
    ("lens", "strength", "is_marked"), [("auto", 1, False), ("fisheye:120", 0, False), ("fisheye:120", 1, True)]
)
def test_a_recording_is_marked_only_if_a_lens_was_corrected(tmp_path, lens, strength, is_marked):
    source = write_clip(tmp_path / "fog.mp4", [np.full_like(pattern(), 128)] * 20)
    targets = [tmp_path / f"out.{ending}" for ending in ("mkv", "mp4", "mov", "flv", "ts")]
    with live(source, *targets, loop=False, lens=lens, strength=strength) as session:
        session.wait()
    for target in targets:
        assert frames_of(target) and (find_lens(target).source == "mark") == is_marked


@pytest.mark.skipif(os.name != "posix", reason="needs SIGKILL")
def test_recordings_survive_a_kill(steady, tmp_path, spawn):
    targets = [tmp_path / f"out.{ending}" for ending in ("ts", "mkv", "mp4")]
    process = spawn(
        *COMMAND, "live", steady, "--loop", "--port", "0", *LENS_FLAGS, *(f"--to={path}" for path in targets)
    )
    eventually(lambda: all(path.exists() and path.stat().st_size > 30_000 for path in targets))
    process.kill()
    for target in targets:
        with open_clip(target) as clip:
            frames = list(clip.frames())
        assert len(frames) > 5 and difference(rgb(frames[3]), EXPECTED) < 4


def test_from_a_pipe_to_a_pipe(tmp_path):
    source = write_clip(tmp_path / "in.ts", [pattern()] * 60)
    done = subprocess.run(
        [*COMMAND, "live", "-", "--to", "-", "--port", "0", *LENS_FLAGS],
        input=source.read_bytes(),
        capture_output=True,
        check=True,
    )
    (tmp_path / "out.ts").write_bytes(done.stdout)
    assert difference(rgb(frames_of(tmp_path / "out.ts")[-1]), EXPECTED) < 4


def test_a_slow_warp_drops_frames_and_always_takes_the_newest(steady, monkeypatch):
    session, behind = live(steady), []
    correct = session.switcher.correct

    def slow(arrival):
        behind.append(session.source.frames.value.time - arrival.time)
        number = session.source.frames.number
        eventually(lambda: session.source.frames.number >= number + 4 or len(behind) > 8)
        return correct(arrival)

    monkeypatch.setattr(session.switcher, "correct", slow)
    with session:
        eventually(lambda: len(behind) > 8)
    assert session.state()["dropped"] >= 15 and np.median(behind) == 0


def test_analysis_never_blocks_the_warp(steady, monkeypatch):
    released, people = threading.Event(), Student.people
    with live(steady, people="student") as session:
        fresh_picture(session)
        monkeypatch.setattr(Student, "people", lambda *arguments: released.wait() and people(*arguments))
        number = session.results.number
        try:
            assert eventually(lambda: session.results.number > number + 30 and session.results.value.decoded_at)
        finally:
            released.set()


def test_a_stuck_receiver_holds_up_nobody(tmp_path):
    noise = list(np.random.default_rng(0).integers(256, size=(15, 180, 320, 3), dtype=np.uint8))
    with socket.create_server(("127.0.0.1", 0)) as deaf:
        deaf.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 1024)
        target = f"tcp://127.0.0.1:{deaf.getsockname()[1]}?send_buffer_size=1024"
        with live(write_clip(tmp_path / "noise.mp4", noise), target, tmp_path / "out.ts") as session:
            eventually(lambda: "reconnecting" in session.sinks[0].status)
            sent = session.meter.frames
    assert len(frames_of(tmp_path / "out.ts")) >= sent > 10


def test_udp_with_a_pause_and_a_change_of_resolution(steady, tmp_path):
    address = f"udp://127.0.0.1:{free_port(socket.SOCK_DGRAM)}"
    larger = write_clip(tmp_path / "larger.mp4", [255 - pattern(size=(320, 180))] * 30)
    with live(address, tmp_path / "out.ts") as receiver:
        with live(steady, address, strength=0):
            assert difference(rgb(fresh_picture(receiver)), EXPECTED) < 5
        eventually(lambda: "reconnecting" in receiver.source.status)
        number = receiver.results.number
        eventually(lambda: receiver.results.number > number + 5)
        assert receiver.results.value.decoded_at is None  # the last frame is held
        with live(larger, address, strength=0):
            eventually(lambda: receiver.results.value.before.width == 320)
            assert difference(rgb(fresh_picture(receiver)), 255 - EXPECTED) < 5
    times = [frame.time for frame in frames_of(tmp_path / "out.ts")]
    assert times == sorted(set(times))


def test_a_server_that_accepts_and_sends_nothing_times_out_and_no_password_is_shown(caplog):
    caplog.set_level(logging.DEBUG, "streamcorrect")
    with socket.create_server(("127.0.0.1", 0)) as silent:
        address = f"rtsp://admin:secret@127.0.0.1:{silent.getsockname()[1]}/cam?key=secret"
        with live(address) as session:
            eventually(lambda: "reconnecting" in session.source.status)
            assert "timed out" in caplog.text and "secret" not in caplog.text + json.dumps(session.state())


@pytest.mark.parametrize("protocol", ["rtsp", "rtmp"])
def test_through_mediamtx_which_is_killed_and_restarted(steady, tmp_path, spawn, protocol):
    port, others = free_port(), {"hls", "webrtc", "srt", "rtsp", "rtmp"} - {protocol}
    config = {
        f"{protocol}Address": f"127.0.0.1:{port}",
        "rtspTransports": ["tcp"],
        "paths": {"all_others": {}},
    }
    (tmp_path / "mediamtx.yml").write_text(json.dumps(config | dict.fromkeys(others, False)))

    def start():
        server = spawn(program("mediamtx"), "mediamtx.yml", cwd=tmp_path)
        eventually(lambda: is_listening(port) or server.poll() is not None)
        assert server.poll() is None
        return server

    server, address = start(), f"{protocol}://127.0.0.1:{port}/live/cam"
    with live(steady, address), live(address, strength=0) as receiver:
        assert difference(rgb(fresh_picture(receiver)), EXPECTED) < 5 and receiver.source.has_audio
        server.kill()
        server.wait()
        eventually(lambda: "reconnecting" in receiver.source.status and receiver.results.value.decoded_at is None)
        start()
        assert difference(rgb(fresh_picture(receiver)), EXPECTED) < 5


def test_an_unknown_lens_is_found_in_the_background(tmp_path):
    address = f"udp://127.0.0.1:{free_port(socket.SOCK_DGRAM)}"
    source = write_clip(tmp_path / "pan.mp4", [COURTYARD.view(20 * np.sin(i * np.pi / 30), 5) for i in range(60)])
    with live(address, lens="auto") as receiver, live(source, address, strength=0):
        fresh_picture(receiver)
        assert "looking" in receiver.state()["lens"]
        assert (
            distance(
                eventually(lambda: receiver.switcher.lens.source == "pictures" and receiver.switcher.lens).lens, LENS
            )
            < 8
        )


def test_a_rotated_file_is_shown_upright(tmp_path):
    with live(write_clip(tmp_path / "in.mp4", [pattern()] * 9, matrix=(0, 1, -1, 0))) as session:
        assert difference(rgb(fresh_picture(session)), np.rot90(EXPECTED, -1)) < 3


def test_the_virtual_camera_gets_corrected_frames(steady, monkeypatch):
    """With a stand-in for the driver, which no build machine has."""
    pyvirtualcam, sent = pytest.importorskip("pyvirtualcam"), []

    @contextmanager
    def camera(width, height, fps, fmt):
        yield type("Camera", (), {"send": staticmethod(sent.append)})

    monkeypatch.setattr(pyvirtualcam, "Camera", camera)
    with live(steady, "virtualcam"):
        assert difference(eventually(lambda: sent)[0], EXPECTED) < 3


def ask(address, body=None, **headers):
    request = Request(address, body and json.dumps(body).encode(), headers)
    with suppress(HTTPError), urlopen(request) as response:
        return response.status
    return "refused"


def test_the_server_obeys_only_its_own_page(steady, tmp_path):
    (profile := tmp_path / "p.json").write_text(profile_json(LENS, "p"))
    with live(steady) as session, serving(session, "127.0.0.1", 0) as page:
        fresh_picture(session)
        assert ask(f"{page}/frame.jpg") == 200 and ask(f"{page}/frame.jpg", Host="other.test") == "refused"
        for headers in ({}, {"Origin": "http://other.test"}, {"Origin": "null"}):
            assert ask(f"{page}/settings", {"strength": 0}, **headers) == "refused"
        for change in ({"weights": str(profile)}, {"lens": str(profile)}, {"strength": 9}):
            assert ask(f"{page}/settings", change, Origin=page) == "refused"
        assert session.switcher.settings == Settings(**LENS_ONLY)
        assert ask(f"{page}/settings", {"strength": 0}, Origin=page) == 200
        eventually(lambda: difference(rgb(fresh_picture(session)), pattern()) < 3)
