"""Settings as the page holds them: JSON that comes from a visitor, and that may not be valid yet."""

import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from streamcorrect.errors import SettingsError
from streamcorrect.lens.calibrations import SUFFIXES
from streamcorrect.lens.choose import choose_lens
from streamcorrect.lens.footage import Footage
from streamcorrect.settings import SETTINGS_VERSION, Settings
from streamcorrect.settings.camera import POINTING, STABILISER_TUNING
from streamcorrect.settings.edits import RANGED
from streamcorrect.validation import read_toml

Draft = dict[str, Any]

#: The settings that may be changed for several files at once.
SHARED = {*RANGED, "size"} - {"follow_at"}
# None of these names a file, but for `lens`, which has a check of its own.
_OPEN_TO_VISITORS = {*RANGED, "size", "start", "end", "range", "key", "readout", "crf", "bitrate", "preset"}


def draft_of(settings: Settings) -> Draft:
    """Return what differs from the defaults, with every value in its one standard form."""
    draft = settings.model_dump(mode="json", exclude_defaults=True, exclude_none=True)
    for entry, span in zip(draft.get("range", ()), settings.range, strict=True):
        entry.clear()
        entry |= span.model_dump(include={"start", "end"}, exclude_none=True)
        entry |= settings.within(span).model_dump(mode="json", include=set(span.overrides))
    return draft


def draft_from_toml(content: bytes) -> Draft:
    """Read an uploaded settings file. Any paths in it stay text, for `settings_of` to refuse."""
    with tempfile.TemporaryDirectory() as folder:
        (path := Path(folder) / "settings.toml").write_bytes(content)
        try:
            return draft_of(Settings.of(**read_toml(path, SETTINGS_VERSION)))
        except SettingsError as error:
            raise SettingsError(str(error).replace(str(path), "the settings file")) from error


def settings_of(draft: Draft, trusted: Settings | None = None) -> Settings:
    """Check a draft. It may name only those files and models that the `trusted` settings name already."""
    settings, trusted = Settings.of(**_without_hidden(draft)), trusted or Settings()
    for name in settings.model_fields_set - _OPEN_TO_VISITORS:
        value = getattr(settings, name)
        if value not in (getattr(trusted, name), Settings.model_fields[name].default) and (name, value) != (
            "gyro",
            "off",
        ):
            raise SettingsError(f"the page cannot set '{name}'; that needs the command line")
    for each in settings.at_any_time:
        if each.people == "teacher" and all(known.people != "teacher" for known in trusted.at_any_time):
            raise SettingsError("the page cannot choose the teacher; that needs the command line")
        if each.lens != "auto" and all(each.lens != known.lens for known in trusted.at_any_time):
            _refuse_a_path(each.lens)
    return settings


def _refuse_a_path(lens: str) -> None:
    looks_like_one = any(sign in lens for sign in "/\\\0") or lens.startswith(("~", ".")) or lens[1:2] == ":"
    is_a_file = lens.lower().endswith(SUFFIXES)
    if looks_like_one or is_a_file or len(lens.encode()) > 200:
        raise SettingsError("a lens here is a camera's name or a formula, and never a file")
    if Path(lens).exists():
        # An unknown name gets the usual answer, which does not tell that the file is there.
        choose_lens(lens, Footage((1920, 1080)), on_disk=False)
        raise SettingsError(f"the lens '{lens}' could be taken for a file; give more of the camera's name")


def _without_hidden(draft: Draft) -> Draft:
    """Leave out the values of hidden controls. The draft keeps them for when the controls are shown again."""
    shown = _shown(draft, {})
    for name, places in (("range", {"start", "end"}), ("key", {"time"})):
        entries = draft.get(name, [])
        if not isinstance(entries, list) or not all(isinstance(entry, dict) for entry in entries):
            raise SettingsError(f"{name} is a list of tables")
        shown[name] = [kept for entry in entries if (kept := _shown(entry, draft)).keys() - places]
    return shown


def _shown(values: Mapping[str, Any], inherited: Mapping[str, Any]) -> Draft:
    now, hidden = {**inherited, **values}, set[str]()
    if now.get("frame", "crop") != "crop":
        hidden |= set(POINTING)
    if now.get("stabilise", "off") == "off":
        hidden |= set(STABILISER_TUNING)
    return {name: value for name, value in values.items() if name not in hidden}
