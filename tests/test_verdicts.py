"""Verdicts on disk: when one is believed, and when the trial runs again."""

import os
import subprocess
import sys
import time
from pathlib import Path

import pytest

from streamcorrect import graphics, verdicts
from streamcorrect.cli import doctor
from streamcorrect.verdicts import forget, remembered


def ask(verdict, question="kernel", **options):
    return remembered([question], lambda: verdict, **options)


def stored():
    return list(Path(os.environ["STREAMCORRECT_VERDICTS"]).iterdir())


def later(monkeypatch, seconds):
    now = time.time()
    monkeypatch.setattr(verdicts.time, "time", lambda: now + seconds)


def test_a_verdict_serves_other_processes_but_no_other_question():
    line = "from streamcorrect.verdicts import remembered; remembered(['kernel'], lambda: [1, 'half'])"
    racers = [subprocess.Popen([sys.executable, "-c", line]) for _ in range(3)]
    assert [racer.wait() for racer in racers] == [0, 0, 0]
    assert ask("new") == [1, "half"] and len(stored()) == 1
    assert ask("new", "decoder") == "new"


def test_a_failure_is_soon_tried_again_and_a_pass_after_a_month(monkeypatch):
    assert [ask(False), ask(True)] == [False, False]
    later(monkeypatch, 3600)
    assert ask("first") == "first"
    later(monkeypatch, 86400)
    assert ask("second") == "first"
    later(monkeypatch, 31 * 86400)
    assert ask("third") == "third"


def test_a_trial_that_raises_leaves_no_verdict():
    with pytest.raises(ZeroDivisionError):
        remembered(["kernel"], lambda: 1 / 0)
    assert ask("new") == "new"


def test_failures_are_forgotten_apart_from_passes():
    ask("busy", "encoder", is_pass=lambda fault: not fault), ask("old")
    forget()
    assert [ask("new", "encoder"), ask("new")] == ["new", "old"]
    forget(passes=True)
    assert ask("new") == "new"


@pytest.mark.parametrize("updated", ["streamcorrect", "av"])
def test_a_new_version_is_tried_again(monkeypatch, updated):
    ask("old", libraries=["av", "not-installed"])
    earlier = verdicts.installed_version
    monkeypatch.setattr(verdicts, "installed_version", lambda name: "99" if name == updated else earlier(name))
    assert ask("new", libraries=["av", "not-installed"]) == "new"


@pytest.mark.skipif(sys.platform == "win32", reason="reads Linux's files")
@pytest.mark.parametrize(
    "changed", ["proc/driver/nvidia/version", "sys/class/drm/renderD128/device/device", "usr/lib/x86/dri/iHD.so"]
)
def test_a_new_card_or_driver_is_tried_again(monkeypatch, tmp_path, changed):
    monkeypatch.setattr(graphics, "_ROOT", tmp_path)
    (path := tmp_path / changed).parent.mkdir(parents=True)
    path.write_text("old")
    os.utime(path.parent, (0, 0))
    assert [ask("old"), ask("new")] == ["old", "old"]
    path.unlink()
    path.write_text("new")
    assert ask("new") == "new"


@pytest.mark.parametrize("content", [b"", b"\xff", b"[]", b'{"time": "then"}'])
def test_a_damaged_verdict_costs_a_trial(content):
    ask("old")
    stored()[0].write_bytes(content)
    forget()
    assert [ask("new"), ask("newer")] == ["new", "new"]


def test_a_folder_that_cannot_be_written_costs_a_trial(monkeypatch, tmp_path):
    (tmp_path / "file").touch()
    monkeypatch.setenv("STREAMCORRECT_VERDICTS", str(tmp_path / "file" / "verdicts"))
    forget()
    assert [ask("old"), ask("new")] == ["old", "new"]


def test_doctor_imports_an_extra_once_unless_it_failed_or_is_told_again(cli, monkeypatch):
    imported = []
    for slow in ("_corrects", "_encodes", "_hardware_encoders", "_kernels"):
        monkeypatch.setattr(doctor, slow, lambda *_, **__: False)
    monkeypatch.setattr(doctor, "_EXTRAS", {"demo": "sound", "yolo": "broken"})
    monkeypatch.setattr(doctor, "import_module", lambda name: imported.append(name) or name == "sound")
    assert all("[demo]         yes" in cli("doctor", *flags).out for flags in ([], [], ["--again"]))
    assert imported == ["sound", "broken", "broken", "sound", "broken"]
