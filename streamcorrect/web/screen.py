"""What a visitor asks for, and all that their page then shows."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from streamcorrect.web.render import Rendered


@dataclass(frozen=True)
class Wishes:
    """The state of the page's controls."""

    uploads: tuple[Path, ...] = ()
    chosen: Path | None = None
    time: float = 0
    overlays: tuple[str, ...] = ()
    settings: Mapping[str, Any] = field(default_factory=dict)  # not yet checked

    @property
    def shown(self) -> Path | None:
        return self.chosen if self.chosen in self.uploads else next(iter(self.uploads), None)


@dataclass(frozen=True)
class Picture:
    """For static/demo.js. Pictures are data addresses."""

    name: str = ""
    before: str | None = None
    after: str | None = None
    view: dict[str, Any] | None = None  # for aiming by hand
    message: str = ""
    is_problem: bool = False


@dataclass(frozen=True)
class Screen:
    picture: Picture = field(default_factory=Picture)
    lens: str = ""
    notes: tuple[str, ...] = ()
    last_time: float = 0
    command: str = ""  # none while there is nothing that can be rendered
    is_searching: bool = False
    has_expired: bool = False
    is_rendering: bool = False
    status: tuple[str, ...] = ()
    rendered: Rendered | None = None
    downloads: tuple[Path, ...] = ()
