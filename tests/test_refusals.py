"""Bad input gets one clear line, and nothing is written or lost."""

import os
import signal
import struct
import subprocess
import sys
import zlib

import pytest
from PIL import Image

from streamcorrect import MediaError, correct
from streamcorrect.jobs.analysing import lens_of_file
from tests.clips import LENS_FLAGS, LENS_ONLY, frames_of, pattern, write_clip
from tests.conftest import COMMAND
from tests.waiting import eventually

posix = pytest.mark.skipif(os.name != "posix", reason="needs signals and resource limits")


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ("empty.mp4", "is empty"),
        ("text.mp4", "not a video"),
        ("absent.mp4", "no such file"),
        ("playlist.mp4", "not a video"),
        ("concat.mp4", "not a video"),
        ("clip.mp4 -o clip.mp4 --overwrite", "never replaced"),
        ("clip.mp4 -o link.mp4 --overwrite", "never replaced"),
        ("clip.mp4 --save-warp clip.mp4 --overwrite", "never replaced"),
        ("clip.mp4 -o text.mp4", "--overwrite"),
        ("clip.mp4 -o out.mp4 --save-warp out.mp4", "two outputs"),
        ("clip.mp4 -o nowhere/out.mp4", "does not exist"),
        ("clip.mp4 -o out.gif", "must end in"),
        ("clip.mp4 -o out.mp4 --codec prores", "cannot hold"),
        ("clip.mp4 --lens bad.json", "not a Gyroflow lens profile"),
        ("clip.mp4 --lens rectilinear:200", "1 to 170"),
        ("clip.mp4 --lens fisheye:wide", "field of view"),
        ("clip.mp4 --lens Brownie", "no camera that we know"),
        ("clip.mp4 --strength 2", "strength"),
        ("clip.mp4 --size 16384x16384", "limit"),
        ("clip.mp4 --preset quick", "ultrafast"),
        ("clip.mp4 --start 9", "no frames"),
        ("clip.mp4 --people student --weights text.mp4", "not a weights file"),
        ("clip.mp4 --detector yolo", "--detector-weights"),
        ("clip.mp4 -o - --json", "standard output"),
        ("-", "-o"),
    ],
)
def test_refused(cli, clip, monkeypatch, arguments, words):
    monkeypatch.chdir(folder := clip.parent)
    texts = {"empty.mp4": "", "text.mp4": "hello\n" * 99, "bad.json": "{}"}
    texts["playlist.mp4"] = "#EXTM3U\n#EXT-X-TARGETDURATION:1\n#EXTINF:1,\nclip.mp4\n#EXT-X-ENDLIST\n"
    texts["concat.mp4"] = "ffconcat version 1.0\nfile clip.mp4\n"
    for name, text in texts.items():
        (folder / name).write_text(text)
    os.link(clip, folder / "link.mp4")
    before = contents(folder)
    ran = cli("correct", *LENS_FLAGS, *arguments.split())
    assert ran.refused(words), ran.err
    assert contents(folder) == before


def test_a_failed_overwrite_keeps_the_old_output_and_a_good_one_replaces_it(clip):
    (output := clip.with_name("out.mp4")).write_text("old")

    def cancel(done, total):
        raise ZeroDivisionError

    with pytest.raises(ZeroDivisionError):
        correct(clip, output, overwrite=True, progress=cancel, **LENS_ONLY)
    assert contents(clip.parent) == {"clip.mp4": clip.read_bytes(), "out.mp4": b"old"}
    assert len(frames_of(correct(clip, output, overwrite=True, **LENS_ONLY).output)) == 12


@posix
@pytest.mark.parametrize("name", ["SIGINT", "SIGTERM", "SIGHUP", "SIGKILL"])
def test_a_signal_leaves_nothing_that_looks_finished(tmp_path, spawn, children_hear_hangups, name):
    source = write_clip(tmp_path / "in.mp4", count=300)
    before = contents(tmp_path)
    process = spawn(*COMMAND, "correct", source, *LENS_FLAGS, "--size", "1920x1080", stderr=subprocess.PIPE, text=True)
    eventually(lambda: any(path.stat().st_size for path in tmp_path.glob(".*.partial")))
    process.send_signal(getattr(signal, name))
    assert "Traceback" not in process.communicate()[1] and process.returncode != 0
    left = {
        key: value for key, value in contents(tmp_path).items() if name != "SIGKILL" or not key.endswith(".partial")
    }
    assert left == before


@posix
@pytest.mark.parametrize("name", ["SIGINT", "SIGTERM"])
@pytest.mark.parametrize("begun", [False, True])
def test_a_signal_ends_a_run_whose_pipe_has_stalled(tmp_path, spawn, name, begun):
    content = write_clip(tmp_path / "in.mkv", count=300).read_bytes()
    os.mkfifo(pipe := tmp_path / "pipe")
    process = spawn(*COMMAND, "correct", pipe, "-o", tmp_path / "out.mp4", *LENS_FLAGS)
    with pipe.open("wb", buffering=0) as writer:
        writer.write(content[: len(content) * 3 // 4] if begun else content[:20])
        eventually(lambda: not begun or list(tmp_path.glob(".*.partial")))
        process.send_signal(getattr(signal, name))
        assert process.wait() == 128 + getattr(signal, name)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["in.mkv", "pipe"]


def limited(resource, amount, *arguments):
    script = f"import resource, sys; resource.setrlimit(resource.{resource}, ({amount},) * 2)"
    script += "; from streamcorrect.cli.main import main; sys.exit(main())"
    environment = os.environ | {"OPENBLAS_NUM_THREADS": "1"}
    return subprocess.run(
        [sys.executable, "-c", script, *map(str, arguments)], capture_output=True, text=True, env=environment
    )


@posix
def test_a_full_disk_leaves_nothing(tmp_path):
    source = write_clip(tmp_path / "in.mp4", count=200)
    before = contents(tmp_path)
    done = limited("RLIMIT_FSIZE", 20_000, "correct", source, *LENS_FLAGS, "--crf", "1")
    assert done.returncode == 1 and "cannot write" in done.stderr and "Traceback" not in done.stderr
    assert contents(tmp_path) == before


def test_an_input_that_vanishes_is_an_error_not_a_short_output(tmp_path):
    source = write_clip(tmp_path / "in.mp4", count=400, options={"g": "1", "crf": "1"})
    with pytest.raises(MediaError, match="shrank"):
        correct(source, progress=lambda done, total: os.truncate(source, 100), **LENS_ONLY)
    assert list(tmp_path.iterdir()) == [source]


@pytest.mark.skipif(sys.platform != "linux", reason="needs a memory cap")
def test_enormous_frames_are_refused_under_a_memory_cap(tmp_path):
    header = b"IHDR" + struct.pack(">IIBBBBB", 16000, 16000, 16, 6, 0, 0, 0)
    chunks = (struct.pack(">I", len(c) - 4) + c + struct.pack(">I", zlib.crc32(c)) for c in (header, b"IDAT"))
    (tmp_path / "big.png").write_bytes(b"\x89PNG\r\n\x1a\n" + b"".join(chunks))
    (tmp_path / "big.mp4").write_bytes(b"YUV4MPEG2 W16000 H16000 F30:1 C420\nFRAME\n" + bytes(999))
    done = limited("RLIMIT_DATA", 900 << 20, "correct", tmp_path, "-o", tmp_path / "out", *LENS_FLAGS)
    assert done.returncode == 1 and done.stderr.count("limit") == 2, done.stderr


@pytest.mark.skipif(sys.platform != "linux", reason="needs a memory cap")
def test_running_out_of_memory_says_so(tmp_path):
    Image.fromarray(pattern()).save(source := tmp_path / "in.png")
    done = limited("RLIMIT_DATA", 600 << 20, "correct", source, *LENS_FLAGS, "--size", "16000x8000")
    assert done.returncode == 1 and "ran out of memory" in done.stderr and "Traceback" not in done.stderr
    assert list(tmp_path.iterdir()) == [source]


@posix
@pytest.mark.parametrize("command", ["correct {clip} --people off", "correct {folder} -o {folder}/out", "lens {clip}"])
def test_a_lens_name_that_the_locale_cannot_spell(clip, command):
    (clip.parent / "lens.toml").write_text('lens = "fisheye:120°"', "utf-8")
    line = [*COMMAND, *command.format(clip=clip, folder=clip.parent).split(), "--config", clip.parent / "lens.toml"]
    ascii_only = {"LC_ALL": "C", "PYTHONCOERCECLOCALE": "0", "PYTHONUTF8": "0"}
    done = subprocess.run(line, capture_output=True, env=os.environ | ascii_only)
    assert done.returncode == 0, done.stderr


@pytest.mark.parametrize(("flag", "name"), [("-o", "camera.json"), ("--plot", "edges.png")])
def test_the_lens_command_keeps_a_file_that_appears_meanwhile(flag, name, cli, clip, monkeypatch):
    def slowly_chosen(*arguments, **options):
        clip.with_name(name).write_text("mine")
        return lens_of_file(*arguments, **options)

    monkeypatch.setattr("streamcorrect.cli.lens.lens_of_file", slowly_chosen)
    assert cli("lens", clip, "--lens", "fisheye:120", flag, clip.with_name(name)).refused("has appeared")
    assert clip.with_name(name).read_text() == "mine"
