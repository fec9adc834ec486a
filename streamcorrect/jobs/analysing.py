"""Analyses a file without correcting it: either in full, or only for its lens."""

from pathlib import Path
from typing import Any

from streamcorrect.errors import MediaError, SettingsError, enough_memory
from streamcorrect.jobs.analyses import ENDING, analysis_names, matching_analysis
from streamcorrect.jobs.chapters import chapters_of
from streamcorrect.jobs.clip_settings import with_clip_settings
from streamcorrect.jobs.listing import list_folder, looks_still
from streamcorrect.jobs.outputs import write_errors
from streamcorrect.jobs.sources import read_footage
from streamcorrect.jobs.state import STATE_FOLDER
from streamcorrect.lens.choose import choose_lens
from streamcorrect.lens.footage import LensChoice
from streamcorrect.media.decode.flatness import check_clip
from streamcorrect.media.decode.opening import is_stream
from streamcorrect.media.decode.reader import open_clip
from streamcorrect.media.photos.stills import is_still
from streamcorrect.pipeline.analysing import analyse
from streamcorrect.pipeline.analysis import Analysis
from streamcorrect.pipeline.needs import EVERYTHING, Needs
from streamcorrect.pipeline.passes import Progress
from streamcorrect.pipeline.recording import Recording
from streamcorrect.settings import MEASURING, Settings


def measuring_settings(clip: Path, settings: Settings | None = None, /, **changes: Any) -> Settings:
    """Keep only the settings that say how to measure, the clip's own among them. The stabiliser is turned on, since
    --gyro and --readout are refused without it."""
    asked = with_clip_settings(clip, Settings.of(settings, **changes | {"stabilise": "smooth"}))
    return Settings.of(
        **asked.model_dump(include={*MEASURING, "stabilise", "people", "device", "overwrite"}, exclude_unset=True)
    )


def recording_of(path: Path, settings: Settings, must_be_flat: bool = False) -> Recording:
    """Return the file with the other chapters of its recording."""
    chapters = chapters_of(path)
    with open_clip(path, fps=settings.fps) as clip:
        if must_be_flat:
            check_clip(clip)
        return Recording(clip, settings, chapters.before, chapters.after)


def analyse_file(path: Path, settings: Settings, lens: LensChoice | None, progress: Progress | None) -> Analysis:
    if is_stream(path):
        raise SettingsError("an analysis reads its video twice, so it takes a file and not a pipe")
    if is_still(path):
        raise MediaError(f"{path} is a photo, which needs no analysis; streamcorrect lens shows its lens")
    with enough_memory(f"analysing {path}"):
        return analyse(recording_of(path, settings, must_be_flat=True), settings, lens, EVERYTHING, progress)


def lens_of_file(path: Path, settings: Settings, on_disk: bool = True) -> LensChoice:
    """Find a file's lens, with times on the file's own clock. With `on_disk` false, a lens's name is never taken for a
    path, as one that came from a web page must not be."""
    if is_stream(path) or is_still(path):
        return choose_lens(settings.lens, read_footage(path), settings.profiles, on_disk)
    settings = Settings.of(**settings.model_dump(include={"lens", "profiles", "weights", "looks", "fps"}))
    recording = recording_of(path, settings)
    return analyse(recording, settings, needs=Needs(), on_disk=on_disk).lens.delayed(recording.origin)


def analysis_outputs(inputs: list[Path], output: str | None) -> dict[Path, Path]:
    """Map each recording's first file to the path of its analysis. Folders are made as needed."""
    clips: dict[Path, Path] = {}  # each clip's folder, relative to the input that held it
    for given in inputs:
        if not given.is_dir():
            clips[given] = Path()
            continue
        listing = list_folder(given, Path(output or given / STATE_FOLDER).resolve())
        if listing.unreadable:
            raise MediaError(next(iter(listing.unreadable.values())))
        root = Path(given.resolve().name if len(inputs) > 1 else "")
        clips |= {path: root / path.parent.relative_to(given) for path in listing.media if not looks_still(path)}
    if not clips:
        raise MediaError(f"there are no videos in {', '.join(map(str, inputs))}")
    names_a_folder = output and (Path(output).is_dir() or output.endswith(("/", "\\")))
    if output and len(inputs) == 1 and not inputs[0].is_dir() and not names_a_folder:
        return {inputs[0]: Path(output)}
    if output and not names_a_folder and (Path(output).exists() or Path(output).suffix == ENDING):
        raise SettingsError(f"{output} must be a folder, since there may be several analyses")

    outputs: dict[Path, Path] = {}
    for clip, inner in clips.items():
        first = (*chapters_of(clip).before, clip)[0]
        folder = Path(output) / inner if output else first.parent
        if first not in outputs:
            names = (folder / name for name in analysis_names(first))
            if not (free := next((path for path in names if path not in outputs.values()), None)):
                raise SettingsError(f"several clips are named {first.name}; analyse them into different folders")
            outputs[first] = free
        if output:
            with write_errors(folder):
                folder.mkdir(parents=True, exist_ok=True)
    return outputs


def finished_analysis(path: Path, saved: Path, settings: Settings) -> Analysis | None:
    """Return the analysis at `saved` if measuring again would give the same, and otherwise None."""
    if not saved.is_file() or not path.is_file() or saved.samefile(path):
        return None
    return matching_analysis(saved, recording_of(path, settings), settings, EVERYTHING)
