"""Live video by a hardware encoder, and the change to x264 in mid-stream."""

from collections import deque
from fractions import Fraction

import av
import numpy as np
import pytest

from streamcorrect import Settings, SettingsError
from streamcorrect.live.encoder import Encoder
from streamcorrect.live.video_encoder import VideoEncoder
from streamcorrect.media.metadata.nal import Framing
from tests.chips import CHIPS, Nvenc
from tests.clips import SIZE, difference, frames_of, pattern, rgb, write_clip
from tests.test_live import EXPECTED, live
from tests.waiting import eventually

pytest_plugins = ["tests.chips"]


def picture(index=0, grain=0):
    noise = np.random.default_rng(index).integers(-grain, grain + 1, (SIZE[1], SIZE[0], 1))
    return av.VideoFrame.from_ndarray((pattern() + noise).astype(np.uint8), "rgb24").reformat(format="yuv420p")


def decoded(coded):
    decoder = av.CodecContext.create("h264", "r")
    return [frame for packet in (*(av.Packet(each.data) for each in coded), None) for frame in decoder.decode(packet)]


def run(settings, count, rate=30, grain=0):
    encoder = Encoder(picture(), Fraction(30), False, settings)
    coded = [each for index in range(count) for each in encoder.encode(picture(index, grain), index / rate, deque())]
    return coded + encoder.flush()


class Terse(Nvenc):
    """It gives its headers only once."""

    def encode(self, frame):
        packets, framing = super().encode(frame), Framing("h264")
        for index, packet in enumerate(packets):
            if packet.pts:
                packets[index] = av.Packet(framing.packet(filter(framing.is_slice, framing.units(bytes(packet)))))
                packets[index].pts, packets[index].is_keyframe = packet.pts, packet.is_keyframe
        return packets


@pytest.mark.parametrize("chip", [*CHIPS, Terse])
def test_each_makers_chip_gives_a_keyframe_a_second_at_which_one_can_join(chips, chip):
    sessions, coded = chips(chip), run(Settings(), 45)
    assert len(sessions[-1].formats_taken) == 45
    assert [each.time for each in coded[1:]] == [Fraction(index, 30) for index in range(1, 45)]
    assert [index for index, each in enumerate(coded) if each.is_keyframe] == [0, 30]
    assert [difference(rgb(frame), pattern()) < 3 for frame in decoded(coded[30:])] == [True] * 15


@pytest.mark.parametrize(
    ("true_rate", "grain", "stays"), [(15, 25, True), (30, 0, True), (30, 25, True), (60, 25, False)]
)
def test_a_bitrate_holds_though_a_chip_goes_by_the_stated_frame_rate(chips, true_rate, grain, stays):
    sessions, coded = chips(Nvenc), run(Settings.of(bitrate="500k"), 7 * true_rate, true_rate, grain)
    seconds = np.bincount([int(packet.time) for packet in coded], [8 * len(packet.data) for packet in coded])
    assert seconds[2:].mean() == pytest.approx(500_000, rel=0.1)
    assert (len(sessions[-1].formats_taken) == 7 * true_rate) == stays and len(decoded(coded)) == 7 * true_rate


def test_a_chip_that_swallows_frames_is_given_up(chips, monkeypatch):
    chips(Nvenc)
    encoder = VideoEncoder(picture(), Fraction(30), Settings())
    monkeypatch.setattr(Nvenc, "encode", lambda chip, frame: [])
    counts = [len(encoder.encode(picture(), index / 30)) for index in range(20)]
    assert counts == [0] * 15 + [1] * 5


def test_recordings_play_through_a_failure(chips, tmp_path, monkeypatch, caplog):
    def fails(chip, frame):
        raise av.error.ExternalError(1, "Generic error in an external library")

    sessions, paths = chips(Nvenc), [tmp_path / f"out.{kind}" for kind in ("ts", "mkv", "mp4", "flv")]
    steady = write_clip(tmp_path / "steady.mp4", [pattern()] * 30, audio="aac")
    with live(steady, *paths) as session:
        eventually(lambda: all(sink.has_sent for sink in session.sinks) and len(sessions[-1].formats_taken) > 3)
        monkeypatch.setattr(Nvenc, "encode", fails)
        eventually(lambda: "takes over" in caplog.text)
        number = session.results.number
        eventually(lambda: session.results.number > number + 3)
    for path in paths:
        frames = frames_of(path)
        assert len(frames) > len(sessions[-1].formats_taken) and b"rc=crf" in path.read_bytes()
        assert all(difference(rgb(frame), EXPECTED) < 3 for frame in frames)


def test_what_the_user_asked_for(chips):
    sessions = chips(Nvenc)
    assert run(Settings.of(encoder="software"), 2) and run(Settings.of(crf=25), 2) and not sessions
    chips()
    with pytest.raises(SettingsError, match="no hardware encoder"):
        run(Settings.of(encoder="hardware"), 2)
