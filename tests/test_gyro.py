"""Gyro logs as they come, and their match with the pictures."""

import struct

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from streamcorrect import Corrector, MediaError, Settings, SettingsError
from streamcorrect.analysis.motion import turning
from streamcorrect.analysis.motion.gyro import Logged
from streamcorrect.jobs.state import fingerprint
from streamcorrect.sample.shaky import RATE, ShakyCamera, tremor
from streamcorrect.telemetry.gyro.dji import dji_log
from streamcorrect.telemetry.gyro.find import gyro_of
from streamcorrect.telemetry.gyro.gcsv import read_gcsv
from streamcorrect.telemetry.gyro.gopro import gopro_log
from streamcorrect.telemetry.gyro.log import GyroLog, Payload
from tests.clips import record, write_clip
from tests.scenes import LENS
from tests.shaky import PANNING, TILTED, corrected, frames, measured, rotations_of, shake_left

ROWS = [f"{5 * index},{index},-2.5,30,0,1,{index % 2}" for index in range(10)]
CLEAN = "\n".join(["GYROFLOW IMU LOG", "tscale,0.002", "gscale,0.5", "t,gx,gy,gz,ax,ay,az", *ROWS, ""])


def read(tmp_path, content):
    (path := tmp_path / "log.gcsv").write_bytes(content.encode() if isinstance(content, str) else content)
    return read_gcsv(path)


def matched(camera, log, seconds, hitch=False):
    """The true turns, and the motion from pictures that are a little off."""
    times = np.arange(seconds * RATE) / RATE
    shown = np.where((times > 1) & (times < 1.12) & hitch, 1, times)
    turns = rotations_of(camera.poses(shown))
    seen = turns + np.random.default_rng(0).normal(0, 2e-4, turns.shape)
    motion = measured(times, seen, logs=[Logged(log, 0, np.inf)])
    return turns, motion.shots[0]


@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace(",", ";").replace(".", ","),
        CLEAN.replace(",", "\t").upper(),
        CLEAN.replace(",", " , ").replace("\n", "\n\n"),
        CLEAN.replace("0.002", "0.002,,,,,").replace("t,gx", '"t","gx"') + ",,,,,,\n",
        ("note,caf\xe9\n" + CLEAN).encode("latin-1"),
        CLEAN.replace(",", "\t").encode("utf-16"),
        CLEAN + ROWS[-1] + "\n50,3",
    ],
    ids=range(9),
)
def test_logs_as_people_save_them(tmp_path, content):
    log = read(tmp_path, content)
    assert log.times[-1] == pytest.approx(0.09) and log.gravity[-1].tolist() == [0, 1, 1]
    assert log.angles[-1] == pytest.approx(0.09 * 0.5 * np.array([4.5, -2.5, 30]))


@pytest.mark.parametrize(
    ("content", "words"),
    [
        ("", "no line of t,gx"),
        (CLEAN.replace("gz", "hz"), "no column gz"),
        (CLEAN.replace("-2.5", "-2,5"), "line 5 has more values"),
        (CLEAN.replace(",", ";").replace("-2.5", "1,250"), "ambiguous"),
        (CLEAN.replace("10,2,", "10,nan,"), "line 7: 'nan' is not a number"),
        (CLEAN.replace("10,2,", "10,,"), "line 7 lacks a value"),
        (CLEAN.replace("0.002", "0"), "only 1 samples"),
    ],
    ids=range(7),
)
def test_mistakes_in_a_log_are_named(tmp_path, content, words):
    with pytest.raises(MediaError, match=words):
        read(tmp_path, content)


def test_a_log_beside_the_clip_carries_through_darkness_and_levels_it(tmp_path):
    pictures = [frame * (not 22 <= index < 36) for index, frame in enumerate(frames(TILTED, 90)[:60])]
    clip = write_clip(tmp_path / "in.mp4", pictures)
    TILTED.write_gcsv(tmp_path / "in.gcsv", 2)
    meshes = corrected(clip, stabilise="smooth", horizon=True)[1]
    assert shake_left(TILTED, meshes) < 0.06 and np.abs(TILTED.tilts(meshes)).max() < 0.5


def test_a_log_of_other_motion_is_set_aside_with_a_word(tmp_path):
    clip = write_clip(tmp_path / "in.mp4", frames(PANNING)[:40])
    log = ShakyCamera(LENS, lambda times: tremor(1.45 * times)).write_gcsv(tmp_path / "other.gcsv", 2)
    report, meshes = corrected(clip, stabilise="smooth", gyro=log)
    assert "other.gcsv does not match" in report.notes[0] and shake_left(PANNING, meshes) < 0.06


def test_a_drifting_clock_in_mirrored_axes_and_other_units():
    camera = ShakyCamera(LENS, lambda times: tremor(times) * (1.2 + np.sin(times / 2))[:, None])
    times, rates, _ = camera.gyro(-5, 40)
    angles = GyroLog.angles_of_rates(times, np.degrees(rates[:, [1, 0, 2]]) + 0.5)
    turns, motion = matched(camera, GyroLog("log", 77 + 1.0005 * times, angles), 32)
    assert motion.gyro and np.abs(motion.rotations - turns).max() < 2e-4


def test_repeated_frames_are_believed_over_the_gyro():
    times, rates, _ = PANNING.gyro(-1, 5)
    turns, motion = matched(PANNING, GyroLog("log", times, GyroLog.angles_of_rates(times, rates)), 4, hitch=True)
    assert motion.gyro and np.abs(motion.rotations - turns).max() < 1e-3


def wandering(times):
    """A shake that never repeats."""
    return tremor(times + 0.3 * np.sin(0.7 * times) + 0.2 * np.sin(1.9 * times))


WANDERING = ShakyCamera(LENS, wandering)


def log_of(camera, start, end, speed=1, **fields):
    times, rates, forces = camera.gyro(start, end)
    return GyroLog("log", 3 + speed * times, GyroLog.angles_of_rates(times, rates), forces, **fields)


def through_fog(taken, log, cuts=(), fog=np.s_[75:100]):
    """The true rotations of frames that were `taken` at these times, and their motion when some show nothing."""
    true = rotations_of(WANDERING.poses(taken))
    seen = list(true + np.random.default_rng(0).normal(0, 1e-4, true.shape))
    seen[fog] = [None] * len(seen[fog])
    return true, measured(np.arange(len(taken)) / RATE, seen, cuts, [Logged(log, 0, np.inf)])


FRAMES = np.arange(240)
CLOCKS = {
    "5% fast": (FRAMES / RATE, 1.05),
    "3% slow": (FRAMES / RATE, 0.97),
    "slow motion": (FRAMES / 120, 1),
    "slow motion of 120 at 25": (FRAMES / RATE / 4.8, 1),
    "skipped frames": ((FRAMES + (FRAMES >= 40) + 2 * (FRAMES >= 130) + (FRAMES >= 190)) / RATE, 1),
}


@pytest.mark.parametrize("name", CLOCKS)
def test_a_log_that_nearly_matches_carries_through_fog(name):
    taken, speed = CLOCKS[name]
    true, motion = through_fog(taken, log_of(WANDERING, -20, 30, speed))
    assert not motion.notes and motion.shots[0].by_gyro[75:100].all()
    assert np.abs(motion.shots[0].rotations - true).max() < 6e-4


def test_an_edits_takes_are_each_found_and_only_a_false_cut_is_overruled():
    taken = FRAMES / RATE + 11 * (FRAMES >= 140)
    true, motion = through_fog(taken, log_of(WANDERING, -2, 25), cuts=[100, 140])
    assert [round(shot.start * RATE, 1) for shot in motion.shots] == [0, 139.5]
    assert all(shot.by_gyro[5:].mean() > 0.9 for shot in motion.shots)
    assert np.abs(motion.shots[0].rotations - true[:140]).max() < 6e-4
    assert np.abs(motion.shots[1].rotations - true[140:])[1:].max() < 6e-4


def test_a_log_that_ends_early_is_used_while_it_lasts():
    true, motion = through_fog(FRAMES / RATE, log_of(WANDERING, -2, 5))
    shot = motion.shots[0]
    assert shot.by_gyro[75:100].all() and not shot.by_gyro[152:].any() and "matches 6" in motion.notes[0]
    assert np.abs(shot.rotations - true).max() < 6e-4


@pytest.mark.parametrize(
    ("log", "words"),
    [
        (lambda: log_of(ShakyCamera(LENS, lambda times: wandering(1.45 * times)), -5, 15), "another recording"),
        (lambda: log_of(ShakyCamera(LENS, lambda times: 0 * tremor(times)), 0, 9), "records no turning"),
        (lambda: log_of(WANDERING, 0, 9, speed=1e-3), "tscale"),
        (lambda: log_of(ShakyCamera(LENS, lambda t: 3 * tremor(1.3 * t)), -3, 6, is_built_in=True), "stabilised them"),
    ],
    ids=range(4),
)
def test_a_rejected_log_is_given_its_cause_and_leaves_the_cuts(log, words):
    motion = through_fog(FRAMES / RATE, log(), cuts=[120])[1]
    assert words in motion.notes[0] and len(motion.shots) == 2 and not any(shot.gyro for shot in motion.shots)


def test_a_gyros_noise_does_not_move_a_camera_that_the_pictures_show_at_rest():
    log = log_of(ShakyCamera(LENS, lambda times: wandering(np.minimum(times, 4))), -2, 9)
    log.angles[:] += np.random.default_rng(0).normal(0, 2e-5, log.angles.shape)
    true = rotations_of(WANDERING.poses(np.minimum(FRAMES / RATE, 4))).round(12)
    shot = measured(FRAMES / RATE, true, logs=[Logged(log, 0, np.inf)]).shots[0]
    assert shot.by_gyro[5:115].all() and not shot.rotations[125:].any()


def test_a_logs_readout_is_used_in_its_direction():
    log = log_of(WANDERING, -2, 9, readout=0.012, readout_direction=(-1, 0))
    shot = through_fog(FRAMES / RATE, log)[1].shots[0]
    start, end = (WANDERING.poses(shot.times + moment) for moment in (0, 0.006))
    assert shot.readout == pytest.approx(0.012, rel=0.01) and shot.readout_direction.tolist() == [-1, 0]
    assert np.abs(shot.shutter[:, -1] - (start.inv() * end).as_rotvec()).max() < 1e-4


def test_the_work_of_matching_grows_only_with_the_clips_length(monkeypatch):
    read, counts, angles_at = [], [], turning.angles_at
    monkeypatch.setattr(turning, "angles_at", lambda log, times: read.append(times.size) or angles_at(log, times))
    for seconds in (20, 80):
        assert through_fog(np.arange(seconds * RATE) / RATE, log_of(WANDERING, -1, seconds + 1))[1].shots[0].gyro
        counts.append(sum(read) - sum(counts))
    assert counts[1] < 4.4 * counts[0]


def numbers(key, scale, values):
    body = np.round(scale * values).astype(">i2").tobytes()
    heading = struct.pack(">4sBBH", key.encode(), ord("s"), 2 * values.shape[1], len(values))
    return record("STRM", [record("SCAL", (scale,)), heading + body + bytes(-len(body) % 4)])


@pytest.mark.parametrize("stabilised", [False, True])
def test_a_gopros_telemetry_gives_the_pictures_turns_and_gravity(stabilised):
    body = ShakyCamera(LENS, lambda times: tremor(1.3 * times)) if stabilised else TILTED
    payloads = []
    for second in range(3):
        _, rates, forces = body.gyro(second, second + 1)
        streams = [numbers("ACCL", 418, forces[:, [1, 0, 2]] * -9.8), numbers("GYRO", 3755, -rates[:, [1, 0, 2]])]
        times = second + np.arange(RATE) / RATE
        camera, picture = body.poses(times), TILTED.poses(times)
        for key, pose in (("CORI", camera.inv()), ("IORI", picture.inv() * camera)):
            streams.append(numbers(key, 32767, pose.as_quat(scalar_first=True)))
        streams.append(numbers("GRAV", 32767, camera.inv().apply([0, 1, 0])))
        payloads.append(Payload(second, second + 1, b"".join(streams)))
    turns, motion = matched(TILTED, gopro_log(payloads), 3)
    assert motion.gyro and np.abs(motion.rotations - turns)[2:-1].max() < 3e-4
    assert np.abs(motion.gravity - TILTED.poses(motion.times).inv().apply([0, 1, 0]))[2:-1].max() < 0.005

    fixed = matched(ShakyCamera(LENS, lambda times: 0 * tremor(times)), gopro_log(payloads), 3)[1]
    assert not fixed.gyro and np.array_equal(fixed.gravity, motion.gravity)  # its gravity needs no match


@pytest.mark.parametrize("fields", [(3, 2, 9), (3, 3, 2, 3)])
def test_a_djis_attitudes(fields):
    to_forward_right_down = Rotation.from_matrix([[0, 0, 1], [1, 0, 0], [0, 1, 0]])
    times, payloads = np.arange(90) / RATE, []
    attitudes = to_forward_right_down * TILTED.poses(times) * to_forward_right_down.inv()
    for time, quaternion in zip(times, attitudes.as_quat(scalar_first=True), strict=True):
        content = b"".join(struct.pack("<Bf", number << 3 | 5, part) for number, part in enumerate(quaternion, 1))
        for number in reversed(fields):
            content = bytes([number << 3 | 2, len(content)]) + content
        payloads.append(Payload(time, time + 1 / RATE, content))
    turns, motion = matched(TILTED, dji_log([*payloads, Payload(3, 4, b"damaged")]), 3)
    assert motion.gyro and np.abs(motion.rotations - turns)[2:-1].max() < 3e-4
    assert np.abs(motion.gravity - TILTED.poses(times).inv().apply([0, 1, 0]))[2:-1].max() < 0.005


@pytest.mark.parametrize(("name", "rate"), [("hero7.mp4", 200), ("karma.mp4", 400)])
def test_real_telemetry(shared, name, rate):
    log = gyro_of(shared / "eval" / "clips" / name, None)
    assert 1 / np.diff(log.times).mean() == pytest.approx(rate, rel=0.02)
    assert np.median(np.linalg.norm(log.gravity, axis=1)) == pytest.approx(9.8, rel=0.15)


def test_a_changed_log_outdates_a_batchs_work(clip):
    settings, prints = Settings(stabilise="smooth"), []
    for content in (CLEAN, CLEAN.replace("30", "31")):
        clip.with_suffix(".gcsv").write_text(content)
        prints.append((fingerprint([clip], settings), fingerprint([clip], Settings())))
    assert prints[0][0] != prints[1][0] and prints[0][1] == prints[1][1]


def test_a_log_needs_a_whole_file(cli, clip):
    assert cli("correct", clip, "--lens", "hero10", "--horizon", "--gyro", "absent.gcsv").refused("absent.gcsv")
    with pytest.raises(SettingsError, match="whole file"):
        Corrector(LENS.size, lens=LENS, stabilise="smooth", gyro="log.gcsv")(frames(PANNING)[0])
