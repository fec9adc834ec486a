"""The installed program in a process of its own, with what differs between systems: paths, names, pipes and workers."""

import json
import subprocess
import sys

import pytest
from PIL import Image

from streamcorrect import correct
from streamcorrect.cli.wildcards import expanded
from tests.clips import LENS_FLAGS, difference, frames_of, packets_of, rgb, write_clip
from tests.conftest import COMMAND
from tests.scenes import selfie


@pytest.fixture
def folder(tmp_path):
    """Its name is beyond any one of Windows's code pages."""
    (path := tmp_path / "Zoë's 海 trip").mkdir()
    return path


def typed(folder, *arguments, **options):
    done = subprocess.run([*COMMAND, *map(str, arguments)], cwd=folder, capture_output=True, **options)
    assert done.returncode == 0, done.stderr.decode(errors="replace")
    return done.stdout


def test_a_clip_with_someone_in_it(folder):
    source = write_clip(folder / "волна.mp4", [selfie(44 - index)[0] for index in range(6)], audio="aac")
    report = json.loads(typed(folder, "correct", source, "--lens", "hero10", "--json"))
    output = folder / "волна_corrected.mp4"
    assert report["output"] == str(output)
    assert len(frames_of(output)) == 6 and len(packets_of(output, "audio")) == len(packets_of(source, "audio"))
    plain = correct(source, folder / "plain.mp4", lens="hero10", people="off").output
    as_shot, ours, defished = (rgb(frames_of(path)[3]) for path in (source, output, plain))
    assert 1 < difference(ours, defished) < difference(ours, as_shot)


def test_a_card_with_two_workers_and_then_again(folder):
    (camera := folder / "DCIM" / "100GOPRO").mkdir(parents=True)
    for name in ("GX010001.MP4", "GX010002.MP4"):
        write_clip(camera / name, count=3)
    Image.fromarray(selfie(40)[0]).save(camera / "GOPR0003.JPG")
    for status in ("corrected", "skipped"):
        report = typed(folder, "correct", "DCIM", "-o", folder / "out", "--jobs", 2, "--json", *LENS_FLAGS)
        assert [entry["status"] for entry in json.loads(report)] == [status] * 3
    assert len(frames_of(folder / "out" / "100GOPRO" / "GX010002.MP4")) == 3
    assert not list(folder.rglob("*.partial"))


def test_wildcards_are_expanded_and_the_rest_is_kept(tmp_path):
    (day := tmp_path / "day [1]").mkdir()
    for name in ("b.MP4", "a.MP4", "._a.MP4", "a.LRV"):
        (day / name).touch()
    kept = ["-o", str(day / "*.mov"), "udp://127.0.0.1:5000?ttl=1"]
    assert expanded([str(day / "*.MP4"), *kept]) == [str(day / "a.MP4"), str(day / "b.MP4"), *kept]


@pytest.mark.skipif(sys.platform != "win32", reason="other systems' shells expand them")
def test_a_wildcard_on_windows(folder):
    for name in ("a.MP4", "b.MP4"):
        write_clip(folder / name, count=3)
    typed(folder, "correct", "*.mp4", "-o", "out", *LENS_FLAGS)
    assert [path.name for path in sorted(folder.glob("out/*.MP4"))] == ["a.MP4", "b.MP4"]


def test_video_through_pipes(folder):
    piped = typed(folder, "correct", "-", "-o", "-", *LENS_FLAGS, input=write_clip(folder / "in.mkv").read_bytes())
    (folder / "out.mkv").write_bytes(piped)
    assert len(frames_of(folder / "out.mkv")) == 12
