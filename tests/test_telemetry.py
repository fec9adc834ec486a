"""Reading gyro records as makers and loggers write them, and as they are when damaged."""

import io
import json
import struct
import tracemalloc

import numpy as np
import pytest
from hypothesis import given
from scipy.spatial.transform import Rotation

from streamcorrect import MediaError
from streamcorrect.lens.profiles import load_profile
from streamcorrect.media.metadata.location import only_harmless
from streamcorrect.media.metadata.quicktime import INSTA360_END
from streamcorrect.telemetry import gpmf
from streamcorrect.telemetry.gyro.dji import dji_log
from streamcorrect.telemetry.gyro.gcsv import read_gcsv
from streamcorrect.telemetry.gyro.gopro import gopro_log
from streamcorrect.telemetry.gyro.insta360 import insta360_log
from streamcorrect.telemetry.gyro.log import Payload
from tests.clips import record
from tests.test_lens_makers import varint
from tests.test_lens_sources import mutated


def field(number, value):
    """One field of a Protocol Buffers message."""
    if isinstance(value, bytes):
        return varint(number << 3 | 2) + varint(len(value)) + value
    if isinstance(value, np.float32):
        return varint(number << 3 | 5) + value.tobytes()
    return (
        varint(number << 3 | 1) + struct.pack("<d", value)
        if isinstance(value, float)
        else varint(number << 3) + varint(value)
    )


def nested(numbers, content):
    return field(numbers[0], nested(numbers[1:], content)) if numbers else content


def pan(times):
    """A sway about the upright axis, with a tremor too quick for one sample a frame."""
    return 0.3 * np.sin(3 * times) + 0.01 * np.sin(170 * times)


def dji_payloads(place, slowed=1, frames=12):
    for index in range(frames):
        sensed = (index + (np.arange(40) - 3) / 40) / 50
        tilt = Rotation.from_rotvec([0, 0.1 * (len(place) - 2), 0])  # some parts are then zero
        attitudes = (tilt * Rotation.from_rotvec(np.outer(pan(sensed), [0, 0, 1]))).as_quat(scalar_first=True)
        quaternions = (b"".join(field(n, np.float32(part)) for n, part in enumerate(q, 1) if part) for q in attitudes)
        series = field(1, 77) + b"".join(field(3, each) for each in quaternions) + field(4, np.float32(3))
        frame = field(1, field(2, 9_000_000 + 20_000 * index)) + nested(place, series)
        clip = b"" if index else nested((1, 4), field(1, 12_500_000))
        yield Payload(slowed * index / 50, slowed * (index + 1) / 50, clip + field(3, frame))


@pytest.mark.parametrize("place", [(3, 2), (3, 4), (3, 2, 1)], ids=["WM169", "WA530", "OQ101"])
@pytest.mark.parametrize("slowed", [1, 4])
def test_every_attitude_of_a_dji_is_read_at_its_time(place, slowed):
    log = dji_log(dji_payloads(place, slowed))
    assert log.times == pytest.approx(slowed * (np.arange(480) - 3) / 2000, abs=1e-6)
    assert log.angles[:, 2] == pytest.approx(pan(log.times / slowed) - pan(-3 / 2000), abs=1e-5)
    assert log.readout == pytest.approx(0.0125 * slowed)


def insta360_file(is_raw):
    times = np.arange(-10, 50) / 500
    if is_raw:
        rows = (
            struct.pack("<Q6H", round(5e6 + 1e6 * t), 32768, 33792, 32768, 32768, 32768, 32768 - 1024) for t in times
        )
    else:
        rows = (struct.pack("<Q6d", round(5e3 + 1e3 * t), 0, 1, 0, 0, 0, np.radians(-31.25)) for t in times)
    description = field(24, 5_000_000 if is_raw else 5000) + field(25, 21.5) + field(28, 1.5) + field(29, 1)
    description += field(62, int(is_raw)) + field(65, field(1, 32) + field(2, 1000))
    trailer = b"".join(
        body + struct.pack("<xBI", kind, len(body)) for kind, body in ((3, b"".join(rows)), (1, description))
    )
    return b"movie" + trailer + struct.pack("<32xI4x32s", len(trailer) + 72, INSTA360_END)


@pytest.mark.parametrize("is_raw", [True, False])
def test_an_insta360s_gyro(is_raw):
    log = insta360_log(io.BytesIO(insta360_file(is_raw)))
    assert log.times == pytest.approx(np.arange(-10, 50) / 500 - 0.0015) and log.readout == 0.0215
    assert np.degrees(log.angles[-1]) == pytest.approx([0, 0, -31.25 * 59 / 500])
    assert (log.gravity[0] / np.linalg.norm(log.gravity[0])).tolist() == [0, 1, 0]


GYRO = record("DEVC", [record("STRM", [record("SCAL", (2,)), record("GYRO", (1, 2, 3) * 10)])])
POSES = [record("STRM", [record("SCAL", (1,)), record(key, (1, 0, 0, 0.1) * 3)]) for key in ("CORI", "IORI")]


def test_a_damaged_gopro_payload_does_not_shift_the_rest():
    contents = [GYRO] * 3 + [GYRO.replace(b"SCALf\4", b"SCALd\4")] + [GYRO] * 3
    log = gopro_log(Payload(second, second + 1, content) for second, content in enumerate(contents))
    assert log.times == pytest.approx(np.r_[0:30, 40:70] / 10)
    assert log.angles[-1] == pytest.approx(6.9 * np.array([0.5, 1, 1.5]))


def is_usable(log):
    return log is None or (np.isfinite(log.angles).all() and (np.diff(log.times) > 0).all())


@given(mutated(GYRO + record("DEVC", POSES)))
def test_damaged_gopro_telemetry_gives_a_usable_log_or_none(content):
    assert is_usable(gopro_log(Payload(second, second + 1, content) for second in range(3)))


@given(mutated(next(dji_payloads((3, 2, 1))).content))
def test_damaged_dji_telemetry_gives_a_usable_log_or_none(content):
    assert is_usable(dji_log([*dji_payloads((3, 2, 1), frames=2), Payload(0.04, 0.06, content)]))


@given(mutated(insta360_file(True)) | mutated(insta360_file(False)))
def test_a_damaged_insta360_trailer_gives_a_usable_log_or_none(content):
    assert is_usable(insta360_log(io.BytesIO(content)))


def test_only_telemetry_known_to_be_harmless_is_kept():
    parts = [record(key, (48.875, 2.25)) for key in ("GYRO", "BPOS", "MAGN", "NEWK")]
    parts += [record("STNM", "Gyroscope"), record("DVNM", "At 48.8577, 2.2950")]
    kept = dict(gpmf.records(only_harmless(record("DEVC", [record("STRM", parts)]))))
    zeroed = dict.fromkeys(("BPOS", "MAGN", "NEWK"), (0, 0))
    assert kept == {"GYRO": (48.875, 2.25), "STNM": ("Gyroscope",), "DVNM": ("",), **zeroed}


def gcsv(path, table, header=""):
    np.savetxt(path, table, "%d", ",", header=f"GYROFLOW IMU LOG\n{header}t,gx,gy,gz,ax,ay,az", comments="")
    return path


def shaking(count):
    return np.c_[np.arange(count), np.rint(300 * np.sin(np.outer(np.arange(count), [1, 2, 3, 4, 5, 6]) / 50))]


@pytest.mark.parametrize("written", [lambda v: v % 2**16, lambda v: v % 2**32, lambda v: v + 2**15], ids=range(3))
def test_values_written_unsigned_and_a_clock_that_wraps(tmp_path, written):
    table = shaking(500)
    unsigned = np.c_[(table[:, 0] - 200) % 2**32, written(table[:, 1:])]
    log, clean = read_gcsv(gcsv(tmp_path / "a.gcsv", unsigned)), read_gcsv(gcsv(tmp_path / "b.gcsv", table))
    assert log.times == pytest.approx(clean.times, abs=1e-8) and log.angles == pytest.approx(clean.angles, abs=1e-5)
    assert np.array_equal(log.gravity, clean.gravity)


def test_a_long_log_needs_little_more_memory_than_its_numbers(tmp_path):
    path = gcsv(tmp_path / "log.gcsv", shaking(150_000))
    tracemalloc.start()
    log = read_gcsv(path)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert len(log.times) == 150_000 and peak < 110 * 150_000
    path.write_text(path.read_text().replace("\n50000,", "\nfifty,"))
    with pytest.raises(MediaError, match="line 50003: 'fifty'"):
        read_gcsv(path)


@pytest.mark.parametrize(
    ("milliseconds", "word", "direction"),
    [(16, "", (0, 1)), (-16, "", (0, -1)), (16, "1", (0, -1)), (16, "2", (1, 0)), (16, "RightToLeft", (-1, 0))],
)
def test_logs_and_profiles_state_a_readout_and_its_direction(tmp_path, milliseconds, word, direction):
    header = f"frame_readout_time,{milliseconds}\nframe_readout_direction,{word}\n"
    log = read_gcsv(gcsv(tmp_path / "log.gcsv", shaking(10), header))
    assert (log.readout, log.readout_direction) == (0.016, direction)
    lens = {"camera_matrix": [[900, 0, 960], [0, 900, 540], [0, 0, 1]], "distortion_coeffs": [0.1, 0, 0, 0]}
    profile = {"calib_dimension": {"w": 1920, "h": 1080}, "fisheye_params": lens}
    profile |= {"frame_readout_time": milliseconds, "frame_readout_direction": word}
    (path := tmp_path / "lens.json").write_text(json.dumps(profile))
    assert load_profile(path).readout == (0.016, direction)
