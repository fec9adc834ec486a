"""Expands wildcards such as `*.MP4` on Windows, whose shells leave that to the program."""

import glob


def expanded(arguments: list[str]) -> list[str]:
    """Return the arguments as a Unix shell would pass them. Only * and ? are wildcards: Windows forbids those in file
    names, whereas brackets are common."""
    return [name for argument in arguments for name in _matches(argument) or [argument]]


def _matches(argument: str) -> list[str]:
    if argument.startswith("-") or "://" in argument or not {"*", "?"} & set(argument):
        return []
    return sorted(glob.glob(argument.replace("[", "[[]")))  # noqa: PTH207, as Path.glob takes no absolute pattern
