"""A render as a command line for a POSIX shell."""

import shlex
from pathlib import Path

from streamcorrect.settings import MEASURING, Settings


def command_for(source: Path, output: Path, settings: Settings, settings_file: Path, is_still: bool) -> str:
    """Ranges and keys have no flags, so with those the command reads the settings file."""
    values = settings.model_dump(exclude_defaults=True)
    flags = [_flag(name, value) for name, value in values.items()]
    if settings.changes_with_time:
        flags = ["--config", _argument(settings_file)]
    correct = ["streamcorrect", "correct", _argument(source), "-o", _argument(output), *flags]
    if is_still or not (settings.start or settings.end):
        return shlex.join(correct)
    # The page plans from the whole clip, where a trimmed run would analyse only its own part.
    analysis = _argument(output.with_suffix(".analysis"))
    measuring = [_flag(name, value) for name, value in values.items() if name in MEASURING]
    analyse = ["streamcorrect", "analyse", _argument(source), "-o", analysis, *measuring]
    return f"{shlex.join(analyse)} && {shlex.join([*correct, '--analysis', analysis])}"


def _argument(path: Path) -> str:
    return f"./{path}" if str(path).startswith("-") else str(path)


def _flag(name: str, value: object) -> str:
    flag = name.replace("_", "-")
    if isinstance(value, bool):
        return f"--{flag}" if value else f"--no-{flag}"
    parts = value if isinstance(value, tuple) else (value,)
    texts = (f"{part:.10g}" if isinstance(part, float) else str(part) for part in parts)
    return f"--{flag}=" + ("x" if name == "size" else ",").join(texts)
