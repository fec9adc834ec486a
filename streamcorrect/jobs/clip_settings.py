"""`NAME.streamcorrect.toml`: the settings of the one clip that it lies beside."""

from pathlib import Path

from streamcorrect.errors import SettingsError
from streamcorrect.settings import MEASURING, Settings, read_table
from streamcorrect.settings.edits import RANGED
from streamcorrect.settings.overriding import overridden

ENDING = ".streamcorrect.toml"
# A file that came with a card must not decide what is replaced, joined or disclosed, nor rename a batch's output.
_CLIP_SETTINGS = {*RANGED, *MEASURING, "size", "lut", "start", "end", "range", "key", "crf", "bitrate", "preset"}


def clip_settings_file(clip: Path) -> Path | None:
    paths = (clip.with_name(name + ENDING) for name in (clip.name, clip.stem) if name)
    return next(filter(Path.is_file, paths), None)


def with_clip_settings(clip: Path, settings: Settings) -> Settings:
    """Return the settings, with the clip's own for whatever they leave unset."""
    if not (path := clip_settings_file(clip)):
        return settings
    table = read_table(path)
    if unfit := [name for name in table if name in Settings.model_fields and name not in _CLIP_SETTINGS]:
        raise SettingsError(f"{path}: '{unfit[0]}' is not one clip's to set; pass it as a flag, or with --config")
    try:
        return Settings.of(**overridden(table, settings.model_dump(exclude_unset=True)))
    except SettingsError as error:
        raise SettingsError(f"{path}: {error}") from error
