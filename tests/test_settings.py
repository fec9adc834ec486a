import subprocess
import sys

import pytest

from streamcorrect import Settings, SettingsError
from tests.clips import frames_of

CLEAN = 'version = 1\nlens = "fisheye:120"\npeople = "off"\nstrength = 0.5\nsize = "64x36"\nstrip_location = true\n'


@pytest.mark.parametrize(
    "content",
    [
        CLEAN.encode(),
        b"\xef\xbb\xbf" + CLEAN.encode(),
        CLEAN.replace("\n", "\r\n").encode(),
        CLEAN.encode("utf-16"),
        f"# caméra\n{CLEAN}".encode("cp1252"),
        CLEAN.replace("people", "People").replace("off", "OFF").replace("x36", " X 36").encode(),
        CLEAN.replace("version", "Version").replace("strip_", "Strip-").encode(),
        CLEAN.replace("= 1\n", '= "1"\n').replace("0.5", '"0.5"').encode(),
        CLEAN.removeprefix("version = 1\n").encode(),
    ],
)
def test_files_as_people_save_them(tmp_path, content):
    (path := tmp_path / "settings.toml").write_bytes(content)
    expected = Settings(lens="fisheye:120", people="off", strength=0.5, size=(64, 36), strip_location=True)
    assert Settings.from_toml(path) == expected


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (b"strenght = 1", "did you mean 'strength'"),
        (b"strength = 0,5", "line 1"),
        (b"strength = true", "strength"),
        (b'lens = "a"\nLens = "b"', "twice"),
        (b"version = 2", "version 2"),
        (b"start = 5\nend = 2", "after start"),
        (b"a = " + b"[" * 5000, "not TOML"),
    ],
)
def test_mistakes_are_named(tmp_path, content, words):
    (path := tmp_path / "settings.toml").write_bytes(content)
    with pytest.raises(SettingsError, match=words):
        Settings.from_toml(path)


def test_paths_are_relative_to_the_file(tmp_path):
    (path := tmp_path / "settings.toml").write_text('lens = "mine.json"\nweights = "run/student.onnx"')
    settings = Settings.from_toml(path)
    assert (settings.lens, settings.weights) == (str(tmp_path / "mine.json"), tmp_path / "run" / "student.onnx")


def test_an_empty_lens_is_not_the_files_folder(cli, clip):
    (path := clip.with_name("settings.toml")).write_text('lens = ""')
    assert Settings.from_toml(path).lens == ""
    assert cli("correct", clip, "--config", path).refused("lens")


def test_flags_win_over_the_file(cli, clip):
    (path := clip.with_name("settings.toml")).write_text(CLEAN)
    assert cli("correct", clip, "--config", path, "--size", "96x54").status == 0
    assert frames_of(clip.with_name("clip_corrected.mp4"))[0].width == 96


def imported_by(script):
    line = [sys.executable, "-c", f"import sys, contextlib\n{script}\nprint(*sys.modules)"]
    return set(subprocess.run(line, capture_output=True, text=True, check=True).stdout.split())


def test_correcting_needs_no_pytorch(clip):
    script = "from streamcorrect import correct\n"
    script += f"correct({str(clip)!r}, lens='fisheye:99', frame='rectangle', device='cpu')"
    assert not imported_by(script) & {"torch", "onnx", "gradio"}
