"""The choice of a hardware codec and the way back from one, with software codecs, good and bad, in their table."""

import os
import threading
from dataclasses import replace
from fractions import Fraction

import av
import numpy as np
import psutil
import pytest
from av.codec.context import Flags
from av.codec.hwaccel import HWAccel

from streamcorrect import SettingsError, correct
from streamcorrect.media.decode.decoder import Decoder
from streamcorrect.media.encode import hardware, trials
from streamcorrect.media.encode.encoders import default_encoding
from streamcorrect.media.encode.form import Form
from streamcorrect.media.encode.hardware import Engine
from streamcorrect.media.encode.video_track import VideoTrack
from streamcorrect.threads import keeping_priority
from tests.clips import LENS_ONLY, difference, frames_of, pattern, rgb, times_of, write_clip

REAL = hardware.ENGINES
BT709 = {"colorspace": 1, "color_primaries": 1, "color_trc": 1}


FAINT = 0.01  # a strength that is encoded, and still looks like its source


def engine(name, coarser=0, encoder="libx264", **options):
    """x264 writes its options into the stream, and none of ours has a fixed quantiser."""
    return Engine(name, encoder, options, lambda quantiser, codec: {"qp": str(quantiser + coarser)})


GOOD, BLURRED = engine("good"), engine("blurred", coarser=25)
MISTAGGED = engine("mistagged", **{"x264-params": "colormatrix=bt470bg"})
MISSING = engine("missing", encoder="{}_nothing")


@pytest.fixture
def table(monkeypatch):
    monkeypatch.setattr(hardware, "_LEAST_PIXELS", 0)
    return lambda *engines: monkeypatch.setattr(hardware, "ENGINES", engines)


@pytest.fixture
def source(tmp_path):
    return write_clip(tmp_path / "in.mp4", context=BT709, audio="aac")


def quantiser_of(path):
    """None where the software's own encoding was used."""
    content = path.read_bytes()
    return int(content.split(b" qp=")[1][:2]) if b"rc=cqp" in content else None


def assert_whole(output, source):
    assert times_of(output) == times_of(source)
    assert all(difference(rgb(a), rgb(b)) < 3 for a, b in zip(frames_of(output), frames_of(source), strict=True))
    assert not list(output.parent.glob(".*partial"))


def test_the_first_that_passes_is_taken(table, source):
    table(MISSING, BLURRED, MISTAGGED, GOOD)
    output = correct(source, strength=FAINT, **LENS_ONLY).output
    assert quantiser_of(output) == 17
    assert_whole(output, source)


def test_one_whose_scale_is_coarser_is_set_finer(table):
    steps = [hardware.encoder_trial(engine("", c), "h264", "yuv420p", Form((160, 90)))[0] for c in (0, 11, 14)]
    assert steps == [0, 3, 6]


def test_with_none_that_passes_auto_takes_the_software_and_hardware_says_why(table, source):
    table(MISSING, BLURRED, MISTAGGED)
    assert quantiser_of(correct(source, **LENS_ONLY).output) is None
    with pytest.raises(SettingsError, match=r"160x90 yuv420p; blurred: .* worse .*; mistagged: .* the colour tags$"):
        correct(source, encoder="hardware", overwrite=True, **LENS_ONLY)


@pytest.mark.parametrize(
    ("settings", "expected"),
    [({"encoder": "software"}, None), ({"crf": 20}, None), ({"crf": 20, "encoder": "hardware"}, 20)],
)
def test_what_the_user_asked_for(table, source, settings, expected):
    table(GOOD)
    assert quantiser_of(correct(source, **settings, **LENS_ONLY).output) == expected


def test_the_trial_is_at_the_jobs_depth_range_and_clock(monkeypatch):
    form = Form((160, 90), Fraction(60000, 1001), Fraction(1, 60000), 9, 9, 18, color_range=2, siting="topleft")
    monkeypatch.setitem(hardware._PIXEL_FORMATS, "yuv420p10le", "nv20le")  # x264's nearest to p010, but 4:2:2
    assert "depth" in hardware.encoder_trial(engine(""), "h264", "yuv420p10le", form)[1]
    monkeypatch.setitem(hardware._PIXEL_FORMATS, "yuv420p10le", "nv12")
    assert "depth" in hardware.encoder_trial(engine(""), "h264", "yuv420p10le", form)[1]
    monkeypatch.setitem(hardware._PIXEL_FORMATS, "yuv420p10le", "yuv420p10le")
    assert hardware.encoder_trial(engine(""), "h264", "yuv420p10le", form)[1] is None
    limited = engine("", **{"x264-params": "fullrange=off"})
    assert hardware.encoder_trial(limited, "h264", "yuvj420p", form)[1] == "it changes the range"


@pytest.mark.parametrize(
    ("codec", "pix_fmt", "encoder", "key"),
    [("hevc", "yuv420p10le", "libx265", "qp"), ("av1", "yuv420p", "libsvtav1", "crf")],
)
def test_the_trial_reads_each_codec_back(monkeypatch, codec, pix_fmt, encoder, key):
    monkeypatch.setitem(hardware._PIXEL_FORMATS, pix_fmt, pix_fmt)
    fine = Engine("", encoder, {"x265-params": "log-level=none"}, lambda quantiser, _: {key: str(quantiser - 10)})
    assert hardware.encoder_trial(fine, codec, pix_fmt, Form((160, 96))) == (0, None)


class Failing:
    """A stream whose encoder breaks at the sixth frame."""

    def __init__(self, stream, silently):
        self.__dict__.update(stream=stream, silently=silently, count=0)

    def __getattr__(self, name):
        return getattr(self.stream, name)

    def encode(self, frame):
        self.count += 1
        if self.count != 6:
            return self.stream.encode(frame)
        if self.silently:
            return []
        raise av.error.MemoryError(12, "Cannot allocate memory")


def break_the_encoder(monkeypatch, silently=False):
    start = VideoTrack.__init__

    def broken(writer, muxer, clip, target):
        start(writer, muxer, clip, target)
        writer.stream = Failing(writer.stream, silently) if target.encoding.is_hardware else writer.stream

    monkeypatch.setattr(VideoTrack, "__init__", broken)


@pytest.mark.parametrize("silently", [False, True])
def test_an_encoder_that_fails_in_mid_file_loses_nothing(table, source, monkeypatch, tmp_path, silently):
    table(GOOD)
    break_the_encoder(monkeypatch, silently)
    report = correct(source, strength=FAINT, save_warp=tmp_path / "warp.npy", **LENS_ONLY)
    assert quantiser_of(report.output) is None and "software encoder was used" in report.notes[-1]
    assert_whole(report.output, source)


@pytest.mark.skipif(os.name != "posix", reason="needs a named pipe")
def test_a_pipe_cannot_be_read_again_so_it_is_left_to_the_software(table, tmp_path):
    table(GOOD)
    content = write_clip(tmp_path / "in.mkv").read_bytes()
    os.mkfifo(pipe := tmp_path / "pipe")
    threading.Thread(target=pipe.write_bytes, args=(content,), daemon=True).start()
    assert quantiser_of(correct(pipe, tmp_path / "out.mp4", **LENS_ONLY).output) is None


@pytest.fixture
def device(table, monkeypatch):
    """A decoder that FFmpeg leaves to the software, whose frames are then interleaved and changed as told."""
    first_frames, stand_in = trials._first_frames, HWAccel("drm")
    table(replace(MISSING, decoder="drm"))
    monkeypatch.setattr(hardware, "_device", lambda kind, codec: stand_in)
    monkeypatch.setattr(hardware, "_decoders", {})

    def install(change=lambda frame: None, interleaves=True):
        def frames(path, device):
            for frame in first_frames(path, None):
                if device and interleaves:
                    name = "p010le" if "10" in frame.format.name else "nv12"
                    levels = {"src_color_range": frame.color_range, "dst_color_range": frame.color_range}
                    frame = frame.reformat(format=name, **levels)
                    change(frame)
                yield frame

        monkeypatch.setattr(trials, "_first_frames", frames)
        hardware._decoders.clear()
        return stand_in

    return install


@pytest.mark.parametrize("pix_fmt", ["yuvj420p", "yuv420p10le"])
def test_a_decoder_must_give_the_softwares_very_frames(device, tmp_path, pix_fmt):
    source = write_clip(tmp_path / "in.mp4", pix_fmt=pix_fmt, context={"color_range": 2}, matrix=(0, 1, -1, 0))

    def speck(frame):
        np.frombuffer(frame.planes[1], np.uint8)[1] ^= 1

    assert device() is hardware.decoder_for(source)
    for fault in ({"change": speck}, {"change": lambda f: setattr(f, "color_range", 1)}, {"interleaves": False}):
        device(**fault)
        assert hardware.decoder_for(source) is None


def test_a_decoder_that_fails_in_mid_file_loses_nothing(device, source, monkeypatch):
    decode = Decoder._decode

    def failing(decoder, packet):
        is_due = decoder._on_hardware and decoder._demuxer.passthrough.frames == 5
        return decode(decoder, av.Packet(b"\xff" * 99) if is_due else packet)

    device()
    monkeypatch.setattr(Decoder, "_decode", failing)
    report = correct(source, strength=FAINT, **LENS_ONLY)
    assert len(report.notes) == 1 and "software decoder was used" in report.notes[0]
    assert_whole(report.output, source)


@pytest.mark.parametrize("real", REAL, ids=lambda real: real.name)
def test_ffmpeg_knows_every_option_in_the_table(real):
    """It would pass over one that it did not."""
    names = {codec: real.encoder.format(codec) for codec in ("h264", "hevc", "av1")}
    if not (built := {codec: name for codec, name in names.items() if name in av.codecs_available}):
        pytest.skip("not in this wheel")
    for codec, name in built.items():
        supported = av.CodecContext.create(name, "w").supported_options
        known = {option.name: option for option in (*supported.generic, *supported.private)}
        for key, value in (hardware._EVERY_ENCODER | real.options | real.quality(22, codec)).items():
            if value.isdecimal():
                assert known[key].min <= int(value) <= known[key].max
            else:
                assert value.lstrip("+") in [choice.name for choice in known[key].choices]


def test_nvenc_has_no_cap_on_its_rate():
    assert REAL[0].quality(18, "hevc") == {"rc": "constqp", "qp": "18"}


def test_this_machines_own_codecs_keep_the_picture(tmp_path):
    source = write_clip(tmp_path / "in.mp4", [pattern(index, (640, 360)) for index in range(3)], context=BT709)
    assert_whole(correct(source, strength=FAINT, **LENS_ONLY).output, source)


@pytest.mark.parametrize("codec", ["h264", "hevc", "av1"])
def test_the_number_of_threads_is_set_and_leaves_the_headers_alone(codec):
    def opened(threads):
        encoder = av.CodecContext.create((encoding := default_encoding(codec, "yuv420p")).encoder, "w")
        Form((320, 192)).configure(encoder, replace(encoding, threads=threads))
        encoder.flags |= Flags.global_header
        before = psutil.Process().num_threads()
        with keeping_priority():
            encoder.open()
        return encoder, psutil.Process().num_threads() - before

    (few, few_threads), (many, many_threads) = opened(1), opened(5)
    assert few.extradata == many.extradata and few_threads < many_threads
