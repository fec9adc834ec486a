"""The choice of a hardware codec and the way back from one, with stand-ins for the chips."""

import os
import threading
from dataclasses import replace
from fractions import Fraction
from functools import partial

import av
import numpy as np
import psutil
import pytest
from av.codec.context import Flags
from av.codec.hwaccel import HWAccel

from streamcorrect import Settings, SettingsError, correct, verdicts
from streamcorrect.media.chroma import chroma_siting
from streamcorrect.media.cuda_frames import on_gpu
from streamcorrect.media.decode.decoder import Decoder
from streamcorrect.media.encode import encoder_trial, engines, hardware, trial_footage, trials
from streamcorrect.media.encode.chip import ChipEncoder
from streamcorrect.media.encode.encoders import default_encoding, live_encoding
from streamcorrect.media.encode.engines import ENGINES
from streamcorrect.media.encode.form import Form
from streamcorrect.media.picture import is_full_range
from streamcorrect.threads import keeping_priority
from tests.chips import CHIPS, Amf, MediaFoundation, Nvenc, QuickSync, VideoToolbox, refusal
from tests.clips import LENS_ONLY, difference, frames_of, pattern, rgb, times_of, write_clip

pytest_plugins = ["tests.chips", "tests.cuda_stand_in"]

BT709 = {"colorspace": 1, "color_primaries": 1, "color_trc": 1}
FAINT = 0.01  # a strength that is encoded, and still looks like its source
NVIDIA, H264, SMALL = ENGINES[0], default_encoding("h264", "yuv420p"), Form((160, 90))


class Blurred(Nvenc):
    coarser = 25


class Squeezing(VideoToolbox):
    """It takes full range for a mistake, and converts it."""

    def taken(self, frame):
        if is_full_range(frame):
            frame = frame.reformat(src_color_range=2, dst_color_range=1)
        return frame


@pytest.fixture
def source(tmp_path):
    return write_clip(tmp_path / "in.mp4", context=BT709, audio="aac")


def quantiser_of(path):
    """x264 writes its options into the stream. This is None for ours, which has no fixed quantiser."""
    content = path.read_bytes()
    return int(content.split(b" qp=")[1][:2]) if b"rc=cqp" in content else None


def assert_whole(output, source):
    assert times_of(output) == times_of(source)
    assert all(difference(rgb(a), rgb(b)) < 3 for a, b in zip(frames_of(output), frames_of(source), strict=True))
    assert not list(output.parent.glob(".*partial"))


def described(path):
    """What a player finds in the file."""
    with av.open(str(path)) as container:
        video = container.streams.video[0]
        frames, coded = list(container.decode(video)), video.codec_context
        times = [frame.pts * frame.time_base for frame in frames]
        shape = frames[0].rotation, Fraction(video.sample_aspect_ratio or 1)
        return coded.name, coded.profile, coded.codec_tag, shape, times, [trials.tags_of(frame) for frame in frames]


def assert_as_by_software(sessions, source, name, **settings):
    settings |= {"strength": FAINT, **LENS_ONLY}
    plain = correct(source, source.with_name(f"software-{name}"), encoder="software", **settings)
    report = correct(source, source.with_name(name), **settings)
    assert len(sessions[-1].formats_taken) == len(frames_of(source)) and report.notes == plain.notes
    assert described(report.output) == described(plain.output)
    pairs = zip(frames_of(report.output), frames_of(plain.output), strict=True)
    assert all(difference(rgb(a), rgb(b)) < 3 for a, b in pairs)
    return report.output


@pytest.mark.parametrize("chip", CHIPS)
def test_each_makers_chip_keeps_the_times_and_tags_that_it_would_lose(chips, tmp_path, chip):
    awkward = {"colorspace": 5, "color_primaries": 5, "color_trc": 6, "color_range": 2}
    source = write_clip(
        tmp_path / "in.mp4",
        rate=Fraction(120000, 1001),
        times=[1001 * index + index % 3 for index in range(14)],
        time_base=Fraction(1, 120000),
        options={"chroma_sample_location": "center"},
        context=awkward | {"sample_aspect_ratio": Fraction(4, 3)},
        matrix=(0, 1, -1, 0),
    )
    first = frames_of(assert_as_by_software(chips(chip), source, "out.mp4"))[0]
    assert (first.colorspace, chroma_siting(first), is_full_range(first)) == (5, "center", True)


@pytest.mark.parametrize("name", ["out.mkv", "out.ts", "out.avi", "out.mov"])
def test_every_container_gets_the_headers_though_sound_comes_before_them(chips, source, name):
    assert_as_by_software(chips(Nvenc), source, name)


@pytest.mark.parametrize(
    ("codec", "name"), [("hevc", "out.mp4"), ("hevc", "out.ts"), ("av1", "out.mp4"), ("av1", "out.webm")]
)
def test_ten_bits_with_hdr_tags(chips, tmp_path, codec, name):
    hlg = {"colorspace": 9, "color_primaries": 9, "color_trc": 18}
    options = {"chroma_sample_location": "topleft"}
    source = write_clip(tmp_path / "in.mp4", size=(160, 96), pix_fmt="yuv420p10le", context=hlg, options=options)
    assert_as_by_software(chips(Nvenc), source, name, codec=codec)


def test_a_chip_with_no_ten_bits_leaves_them_to_the_software(chips):
    chips(MediaFoundation)
    deep = default_encoding("hevc", "yuv420p10le")
    assert hardware.with_hardware(deep, SMALL, Settings()) is deep


def test_a_chip_with_no_b_frames_goes_without(chips):
    class Older(Nvenc):
        def open(self):
            if self.options["bf"] != "0":
                raise refusal()
            super().open()

    chips(Older)
    assert hardware.with_hardware(H264, SMALL, Settings()).options["bf"] == "0"
    verdicts.forget(passes=True)
    chips(Nvenc)
    assert hardware.with_hardware(H264, SMALL, Settings()).options["bf"] == "3"


def test_each_scale_is_set_to_the_same_quality(chips):
    def true_quantiser(steps):
        chips(type("Shifted", (Amf,), {"coarser": steps}))
        return encoder_trial.calibrate(ENGINES[3], H264, Fraction(30)).quantiser + steps

    assert true_quantiser(-4) == true_quantiser(0) == true_quantiser(5)


def test_the_setting_found_is_as_good_on_real_footage_and_not_much_larger(chips, shared, monkeypatch):
    chips(Nvenc)
    for owner, name, value in ((trial_footage, "SIZE", (640, 384)), (trial_footage, "_DISCS", 3000)):
        monkeypatch.setattr(owner, name, value)
    monkeypatch.setattr(encoder_trial, "_FRAMES", 40)
    frames = frames_of(shared / "eval" / "clips" / "with-gps.mov")[:60]
    form = Form((frames[0].width, frames[0].height), time_base=frames[0].time_base)
    errors, sizes = [], []
    for encoder in (form.opened(H264), ChipEncoder(hardware.with_hardware(H264, form, Settings()), form)):
        for frame in frames:
            frame.pict_type = 0
        packets = [packet for frame in (*frames, None) for packet in encoder.encode(frame)]
        decoder = av.CodecContext.create("h264", "r")
        decoded = [frame for packet in (*packets, None) for frame in decoder.decode(packet)]
        errors.append(sum(trials.errors_between(*pair)[0] for pair in zip(frames, decoded, strict=True)))
        sizes.append(sum(packet.size for packet in packets))
    assert errors[1] <= 1.05 * errors[0] and sizes[1] <= 1.6 * sizes[0]


def test_the_first_that_passes_is_taken_and_with_none_hardware_says_why(chips, tmp_path):
    source = write_clip(tmp_path / "in.mp4", context=BT709 | {"color_range": 2})
    chips(Blurred, Squeezing)
    assert quantiser_of(correct(source, **LENS_ONLY).output) is None
    with pytest.raises(SettingsError, match=r"160x90 yuvj420p; NVIDIA: .* worse [^;]*; VideoToolbox: .* worse [^;]*$"):
        correct(source, encoder="hardware", overwrite=True, **LENS_ONLY)
    sessions = chips(Blurred, Squeezing, QuickSync, Amf)
    assert_whole(correct(source, strength=FAINT, overwrite=True, **LENS_ONLY).output, source)
    assert {type(session) for session in sessions[-3:]} == {QuickSync}


@pytest.mark.parametrize(
    ("settings", "expected"),
    [({"encoder": "software"}, None), ({"crf": 20}, None), ({"crf": 20, "encoder": "hardware"}, 20)],
)
def test_what_the_user_asked_for(chips, source, settings, expected):
    chips(Nvenc)
    assert quantiser_of(correct(source, **settings, **LENS_ONLY).output) == expected


def test_a_verdict_is_remembered_until_the_driver_changes(chips, monkeypatch):
    sessions = chips(Nvenc)
    monkeypatch.setattr(engines, "cuda_version", lambda: 12080)
    passed = hardware.encoder_verdict(NVIDIA, H264, SMALL)
    sessions.clear()
    assert not passed.fault and hardware.encoder_verdict(NVIDIA, H264, SMALL) == passed and not sessions
    chips(Blurred)
    monkeypatch.setattr(engines, "cuda_version", lambda: 13000)
    assert hardware.encoder_verdict(NVIDIA, H264, SMALL).fault == encoder_trial.WORSE


def test_a_machine_with_no_chips_stores_nothing(chips):
    chips()
    assert hardware.with_hardware(H264, SMALL, Settings()) is H264
    assert not list(verdicts._folder().iterdir())


def test_a_driver_too_old_for_nvenc_is_named_once(chips, monkeypatch, caplog):
    chips()
    hardware._warn_of_old_driver.cache_clear()
    monkeypatch.setattr(engines, "cuda_version", lambda: 12080)
    assert hardware.with_hardware(H264, SMALL, Settings()) is H264 and not hardware.encoders_of("h264")
    assert not caplog.messages
    monkeypatch.setattr(engines, "cuda_version", lambda: 12040)
    assert all(hardware.with_hardware(H264, SMALL, Settings()) is H264 for _ in range(2))
    assert len(caplog.messages) == 1 and "older than 570" in caplog.messages[0]
    assert "older than 570" in hardware.encoders_of("h264")["NVIDIA"]


class Skewing(Nvenc):
    """It is right but for frames that are on the card."""

    def taken(self, frame):
        frame = super().taken(frame)
        if self.pix_fmt == "cuda":
            np.frombuffer(frame.planes[1], np.uint8)[:] = 128
        return frame


@pytest.mark.parametrize(("chip", "taken"), [(Nvenc, "cuda"), (Skewing, "nv12"), (QuickSync, "nv12")])
def test_cuda_frames_come_down_unless_nvenc_has_passed_with_them(chips, cuda_driver, chip, taken):
    sessions = chips(chip)
    encoder = ChipEncoder(hardware.with_hardware(H264, SMALL, Settings()), SMALL)
    frames = list(trial_footage.frames_of(trial_footage.pictures(8), "yuv420p", SMALL))
    given = [*(on_gpu(frame.reformat(format="nv12")) for frame in frames[:-1]), frames[-1], None]
    packets = [packet for frame in given for packet in encoder.encode(frame)]
    decoder = av.CodecContext.create("h264", "r")
    decoded = [frame for packet in (*packets, None) for frame in decoder.decode(packet)]
    assert sessions[-1].formats_taken == [taken] * 8
    assert all(trials.errors_between(*pair).max() < 4 for pair in zip(frames, decoded, strict=True))


def test_a_file_stays_on_the_card_from_nvdec_to_nvenc(chips, played_nvdec, source, monkeypatch):
    sessions = chips(Nvenc)
    monkeypatch.setattr(trials, "decodes_alike", lambda path, device: True)
    report = correct(source, strength=FAINT, device="cuda", **LENS_ONLY)
    assert sessions[-1].formats_taken == ["cuda"] * 12 and not report.notes
    assert_whole(report.output, source)


@pytest.mark.parametrize("count", [1, 2, 3])
def test_a_clip_shorter_than_the_reordering(chips, tmp_path, count):
    assert_as_by_software(chips(Nvenc), write_clip(tmp_path / "in.mp4", count=count), "out.mp4")


def fails(chip, frame):
    raise av.error.MemoryError(12, "Cannot allocate memory")


def changes_its_headers(chip, frame):
    packets = Amf.encode(chip, None)
    chip.options["profile"] = None
    chip.open()
    return packets + Amf.encode(chip, frame)


@pytest.mark.parametrize("fault", [fails, lambda chip, frame: [], changes_its_headers])
def test_an_encoder_that_fails_in_mid_file_loses_nothing(chips, source, tmp_path, fault):
    class Failing(Amf):
        def encode(self, frame):
            is_due = len(self.formats_taken) == 10 and frame is not None  # a trial is no longer
            self.formats_taken += ["lost"] * is_due
            return fault(self, frame) if is_due else super().encode(frame)

    chips(Failing)
    report = correct(source, strength=FAINT, save_warp=tmp_path / "warp.npy", **LENS_ONLY)
    assert quantiser_of(report.output) is None and "software encoder was used" in report.notes[-1]
    assert_whole(report.output, source)


def test_an_encoder_that_passed_and_is_now_busy_loses_nothing(chips, source):
    chips(Nvenc)
    assert quantiser_of(correct(source, **LENS_ONLY).output)
    chips()
    report = correct(source, strength=FAINT, overwrite=True, **LENS_ONLY)
    assert "software encoder was used" in report.notes[-1]
    assert_whole(report.output, source)


def test_ranges_that_a_chip_encoded_join(chips, tmp_path):
    sessions = chips(Nvenc)
    source = write_clip(tmp_path / "in.mp4", count=120, options={"g": "30"}, context=BT709, audio="aac")
    report = correct(source, strength=FAINT, jobs=2, **LENS_ONLY)
    assert quantiser_of(report.output) and max(len(session.formats_taken) for session in sessions) < 120
    assert_whole(report.output, source)


@pytest.mark.skipif(os.name != "posix", reason="needs a named pipe")
def test_a_pipe_cannot_be_read_again_so_it_is_left_to_the_software(chips, tmp_path):
    chips(Nvenc)
    content = write_clip(tmp_path / "in.mkv").read_bytes()
    os.mkfifo(pipe := tmp_path / "pipe")
    threading.Thread(target=pipe.write_bytes, args=(content,), daemon=True).start()
    assert quantiser_of(correct(pipe, tmp_path / "out.mp4", **LENS_ONLY).output) is None


@pytest.fixture
def device(chips, monkeypatch):
    """A decoder that FFmpeg leaves to the software, whose frames are then interleaved and changed as told."""
    first_frames, stand_in = trials._first_frames, HWAccel("drm")
    chips()
    monkeypatch.setattr(hardware, "_device", lambda kind, codec: stand_in)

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
        verdicts.forget(passes=True)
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


def test_a_decoders_pass_serves_only_files_that_are_coded_alike(device, tmp_path, monkeypatch):
    stand_in, fields = device(), {"flags": "+ildct", "x264-params": "tff=1"}
    clip = partial(write_clip, size=(160, 96))
    assert hardware.decoder_for(clip(tmp_path / "first.mp4")) is stand_in
    assert hardware.decoder_for(clip(tmp_path / "interlaced.mp4", options=fields)) is None
    monkeypatch.delattr(trials, "_first_frames")
    assert hardware.decoder_for(clip(tmp_path / "second.mp4", count=20)) is stand_in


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


@pytest.mark.parametrize("real", ENGINES, ids=lambda real: real.name)
def test_ffmpeg_knows_every_option_in_the_table(real):
    """It would pass over one that it did not."""
    jobs = [*(default_encoding(codec, "yuv420p") for codec in ("h264", "hevc", "av1")), live_encoding(Settings())]
    encodings = [real.encoding(job, 22, real.may_reorder(job), bitrate) for job in jobs for bitrate in (None, 10**6)]
    if not (built := [encoding for encoding in encodings if encoding.encoder in av.codecs_available]):
        pytest.skip("not in this wheel")
    for encoding in built:
        supported = av.CodecContext.create(encoding.encoder, "w").supported_options
        known = {option.name: option for option in (*supported.generic, *supported.private)}
        for key, value in encoding.options.items():
            if value.isdecimal():
                assert known[key].min <= int(value) <= known[key].max
            else:
                assert set(value.lstrip("+").split("+")) <= {choice.name for choice in known[key].choices}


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
