"""A flash and a beep stay together, through restarts, wraps, offsets, trims and joins, in every pair of containers."""

import os
import random
import subprocess
from fractions import Fraction
from itertools import product

import av
import numpy as np
import pytest

from streamcorrect import correct
from streamcorrect.media.decode.reader import open_clip
from tests.clips import LENS_FLAGS, LENS_ONLY, ffmpeg, frames_of, times_of, write_clip
from tests.conftest import COMMAND

QUICK = LENS_ONLY | {"preset": "ultrafast"}
RATE, SAMPLE_RATE, FLASH = 25, 48000, 15  # the flash is this frame of each piece
WRAP = 2**33 / 90000
SOUNDS = {
    ".mp4": ["aac", "ac3"],
    ".mov": ["aac", "pcm_s16le"],
    ".mkv": ["aac", "pcm_s16le", "flac", "libopus"],
    ".ts": ["aac", "mp2", "ac3"],
    ".avi": ["pcm_s16le"],
    ".flv": ["aac"],
}
ENDINGS = [".mp4", ".mov", ".mkv", ".ts", ".avi", ".webm"]
SEEDS = range(int(os.environ.get("STREAMCORRECT_SEEDS", "1")))


def write_piece(path, sound="aac", frames=25, clock=0.0, sound_from=0.0, sound_past=0.0):
    """The picture begins at `clock`; the sound begins `sound_from` after it, and ends `sound_past` after it ends."""
    options = {"mpegts_copyts": "1"} if path.suffix == ".ts" else {}
    with av.open(str(path), "w", container_options=options) as container:
        video = container.add_stream("libx264", RATE, {"g": "10", "bf": "0" if path.suffix == ".avi" else "2"})
        video.codec_context.width, video.codec_context.height = 64, 48
        audio = container.add_stream(sound, SAMPLE_RATE, layout="stereo")
        first = round(clock * RATE)
        packets = []
        for index in range(frames):
            frame = av.VideoFrame.from_ndarray(np.full((48, 64, 3), 230 if index == FLASH else 40, np.uint8), "rgb24")
            frame.pts = first + index
            packets += video.encode(frame)
        samples = np.arange(round(sound_from * SAMPLE_RATE), round((frames / RATE + sound_past) * SAMPLE_RATE))
        beep = np.sin(samples * 0.15) * (samples * RATE // SAMPLE_RATE == FLASH) * 0.7
        for start in range(0, len(samples), 4800):
            both = np.tile(beep[start : start + 4800], (2, 1)).astype(np.float32)
            piece = av.AudioFrame.from_ndarray(both, "fltp", "stereo")
            piece.sample_rate, piece.pts = SAMPLE_RATE, first * SAMPLE_RATE // RATE + int(samples[start])
            piece.time_base = Fraction(1, SAMPLE_RATE)
            packets += audio.encode(piece)
        packets += video.encode() + audio.encode()
        container.mux(sorted(packets, key=lambda packet: packet.dts * packet.time_base))
    return path


def beep_delays(path):
    """After each flash, both by the sound's timestamps and by counting its samples, as players differ."""
    pictures = frames_of(path)
    begins = [frame.time for frame in pictures]
    if path.suffix == ".avi":
        with av.open(str(path)) as container:
            begins = [float(packet.dts * packet.time_base) for packet in container.demux(video=0) if packet.size]
    flashes = [time for time, frame in zip(begins, pictures, strict=True) if frame.to_ndarray()[20, 30] > 128]
    with av.open(str(path)) as container:
        to_mono = av.AudioResampler("flt", "mono")
        pieces = [(f.time, to_mono.resample(f)[0].to_ndarray()[0]) for f in container.decode(audio=0)]
    stamped = np.concatenate([time + np.arange(len(samples)) / SAMPLE_RATE for time, samples in pieces])
    counted = stamped[0] + np.arange(len(stamped)) / SAMPLE_RATE
    loud = np.flatnonzero(np.abs(np.concatenate([samples for _, samples in pieces])) > 0.3)
    onsets = loud[np.diff(loud, prepend=-SAMPLE_RATE) > SAMPLE_RATE // 10]
    assert len(onsets) == len(flashes)
    return np.array([stamped[onsets] - flashes, counted[onsets] - flashes])


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize(("source_ending", "ending"), list(product(SOUNDS, ENDINGS)))
def test_a_flash_and_a_beep_stay_together(tmp_path, source_ending, ending, seed):
    draw = random.Random(f"{source_ending}{ending}{seed}")
    sound, pieces = draw.choice(SOUNDS[source_ending]), []
    kind = draw.choice(["whole", "trimmed", "joined", *["restarted"] * 3 * (source_ending == ".ts")])
    for number in range(1, 1 + (3 if kind in ("joined", "restarted") else 1)):
        clocks = {".ts": [1.4, 30000, WRAP - 0.4], ".mkv": [1, 500], ".flv": [1, 500]}.get(source_ending, [0])
        clock = draw.choice(clocks)
        sound_from = 0 if source_ending == ".avi" else draw.choice([0, 0.3, -0.3 if clock else 0.01])
        sound_past = draw.choice([0, 0.01, -0.2, 0.4])
        path = tmp_path / f"GX0{number}0001{source_ending}"
        pieces.append(write_piece(path, sound, 25, clock, sound_from, sound_past))
    expected = [beep_delays(piece)[0, 0] for piece in pieces]
    if kind == "restarted":
        pieces[0].write_bytes(b"".join(piece.read_bytes() for piece in pieces))
    span = {"start": draw.uniform(0.05, 0.45), "end": draw.uniform(0.75, 0.95) + 0.3} if kind == "trimmed" else {}

    output = correct(pieces[0], tmp_path / f"out{ending}", join=kind == "joined", **span, **QUICK).output
    assert np.abs(beep_delays(output) - expected).max() < 0.03
    frames = frames_of(output)
    assert span or len(frames) == 25 * len(pieces)
    assert frames[0].time < 0.45 and frames[-1].time < 1.8 * len(pieces)


@pytest.mark.parametrize("clocks", [(1.4, 1.4), (30000, 1.4), (1.4, 30000), (WRAP - 0.4, 30000)])
def test_pieces_with_no_sound_follow_on_frame_for_frame(tmp_path, clocks):
    source = tmp_path / "in.ts"
    for clock in clocks:
        piece = write_clip(tmp_path / "piece.ts", times=[round(30 * clock) + index for index in range(30)])
        with source.open("ab") as file:
            file.write(piece.read_bytes())
    assert times_of(correct(source, tmp_path / "out.mp4", **QUICK).output) == [Fraction(i, 30) for i in range(60)]


def test_pieces_that_number_their_tracks_differently(tmp_path):
    first = write_piece(tmp_path / "in.ts", clock=1.4)
    second = ffmpeg("-i", first, "-c copy -mpegts_start_pid 400", tmp_path / "second.ts")
    first.write_bytes(first.read_bytes() + second.read_bytes())
    delays = beep_delays(correct(first, tmp_path / "out.mp4", **QUICK).output)
    assert delays.shape == (2, 2) and np.abs(delays).max() < 0.03


def test_sound_that_an_edit_list_cut_does_not_come_back(tmp_path):
    source = ffmpeg("-ss 0.36 -i", write_piece(tmp_path / "whole.mp4"), "-c copy", tmp_path / "in.mp4")
    output = correct(source, tmp_path / "out.mkv", **QUICK).output
    with av.open(str(output)) as container:
        assert container.duration / av.time_base == pytest.approx(0.64, abs=0.04)
    assert times_of(output)[0] == 0 and np.abs(beep_delays(output)).max() < 0.01


def test_a_trim_between_two_frames_opens_on_a_picture(clip):
    assert times_of(correct(clip, start=0.11, **QUICK).output)[0] == 0


@pytest.mark.parametrize(("fps", "rate"), [(None, 25), (10, 10), ("30000/1001", Fraction(30000, 1001))])
def test_a_bare_stream_takes_the_given_rate_or_says_that_it_guessed(tmp_path, fps, rate):
    options = {"x265-params": "log-level=none:vui-timing-info=0"}
    report = correct(write_clip(tmp_path / "in.hevc", codec="libx265", options=options, count=5), fps=fps, **QUICK)
    assert times_of(report.output) == [Fraction(index) / rate for index in range(5)]
    assert any("--fps" in note for note in report.notes) == (fps is None)


def test_matroska_pieces_end_to_end(tmp_path):
    source = ffmpeg("-i", write_clip(tmp_path / "piece.mp4", count=30), "-c copy -live 1", tmp_path / "in.mkv")
    source.write_bytes(source.read_bytes() * 2)
    times = times_of(correct(source, tmp_path / "out.mp4", **QUICK).output)
    assert times == pytest.approx([index / 30 for index in range(60)], abs=0.002)


def test_a_restart_in_a_pipe(tmp_path):
    pieces = write_piece(tmp_path / "in.ts", clock=1.4).read_bytes() * 2
    done = subprocess.run([*COMMAND, "correct", "-", "-o", "-", *LENS_FLAGS], input=pieces, capture_output=True)
    assert done.returncode == 0 and b"Converted" not in done.stderr, done.stderr
    (tmp_path / "out.mkv").write_bytes(done.stdout)
    delays = beep_delays(tmp_path / "out.mkv")
    assert delays.shape == (2, 2) and np.abs(delays).max() < 0.03


def test_each_frame_knows_its_file_and_its_time_there(tmp_path):
    first, second = (write_clip(tmp_path / name, count=6) for name in ("first.ts", "second.ts"))
    with open_clip(first, start=0.1) as clip:
        origins = [clip.origin_of(frame) for frame in clip.frames([second])]
    expected = [(first, index / 30) for index in (3, 4, 5)] + [(second, index / 30) for index in range(6)]
    assert origins == [(path, pytest.approx(time)) for path, time in expected]
