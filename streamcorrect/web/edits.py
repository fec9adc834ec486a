"""One file's settings, as the visitor last left them."""

from streamcorrect.atomic import atomic_path
from streamcorrect.errors import StreamcorrectError
from streamcorrect.jobs.clip_settings import clip_settings_file
from streamcorrect.settings import Settings
from streamcorrect.web.drafts import Draft, draft_of, settings_of
from streamcorrect.web.places import Place


class Edits:
    """A local file starts from its settings file in the output folder, or else from the one beside it."""

    def __init__(self, place: Place) -> None:
        self._place = place
        sidecar = clip_settings_file(place.source) if place.is_local else None
        saved = place.settings_file if place.settings_file.is_file() else sidecar
        self._trusted = Settings.from_toml(saved) if saved else Settings()
        is_apart = sidecar and sidecar.resolve() != place.settings_file.resolve()
        self._beside = draft_of(Settings.from_toml(sidecar)) if sidecar and is_apart else {}
        self.draft = draft_of(self._trusted)
        self.settings = Settings.of(**self.draft)  # the last that were valid
        self.problem: str | None = None  # why the draft is not in effect

    def check(self, draft: Draft) -> Settings:
        return settings_of(draft, self._trusted)

    def change(self, draft: Draft) -> None:
        self.draft, self.problem = draft, None
        try:
            self.settings = Settings.of(**draft_of(self.check(draft)))
            if self._place.is_local:
                self._save()
        except StreamcorrectError as error:
            self.problem = str(error)
        except OSError as error:
            self.problem = f"cannot save {self._place.settings_file.name}: {error.strerror}"

    @property
    def undone(self) -> list[str]:
        """The settings in the file beside the clip that have since been put back to their defaults."""
        return sorted(self._beside.keys() - draft_of(self.settings).keys())

    @property
    def for_render(self) -> Settings:
        """The settings with every default stated, so that the file beside the clip fills in nothing."""
        return Settings.of(**self.settings.model_dump())

    def _save(self) -> None:
        self._place.outputs.mkdir(parents=True, exist_ok=True)
        with atomic_path(self._place.settings_file) as partial:
            partial.write_text(self.settings.to_toml(), "utf-8")
