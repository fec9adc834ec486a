"""The docs' examples run, and their links lead somewhere."""

import re
from pathlib import Path

import pytest

from streamcorrect import Settings
from tests.clips import write_clip

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(language):
    return [block for page in PAGES for block in re.findall(rf"```{language}\n(.*?)```", page.read_text("utf-8"), re.S)]


@pytest.mark.parametrize("code", blocks("python"), ids=lambda code: code.splitlines()[-1].strip())
def test_python_examples(code, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "DCIM").mkdir()
    for name in ("in.mp4", "DCIM/GX010001.MP4"):
        write_clip(tmp_path / name, count=4)
    exec(code, names := {})
    assert capsys.readouterr().out or names["corrected"].shape == (90, 160, 3)


def test_the_settings_examples_load_and_every_setting_is_documented(tmp_path):
    for example in blocks("toml"):
        (tmp_path / "settings.toml").write_text(example)
        assert Settings.from_toml(tmp_path / "settings.toml") != Settings()
    text = "".join(page.read_text("utf-8") for page in PAGES)
    assert [
        name for name in Settings.model_fields if not re.search(rf"(--(no-)?|\[\[){name.replace('_', '-')}", text)
    ] == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links(page):
    for target, anchor in re.findall(r"\]\(([^)#:]+)(?:#([^)]+))?\)", page.read_text("utf-8")):
        assert (page.parent / target).exists(), target
        headings = re.findall(r"^#+ (.*)", (page.parent / target).read_text("utf-8"), re.M) if anchor else [""]
        assert anchor in [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]
