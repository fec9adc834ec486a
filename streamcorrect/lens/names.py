"""Finding a lens by a camera's name, in our catalogue or in a folder of Gyroflow profiles."""

import re
from collections.abc import Callable
from pathlib import Path

from platformdirs import user_cache_path

from streamcorrect.errors import LensError
from streamcorrect.lens import catalogue
from streamcorrect.lens.footage import Footage, LensChoice
from streamcorrect.lens.model import Lens
from streamcorrect.lens.profiles import load_profile

_MODES = {"wide", "linear", "superview", "hyperview", "narrow", "medium"}
_MOST_LOADED = 600
_SAME_LENS = 1.08  # calibrations of one camera and mode differ by up to this factor in field of view
_MOST_LISTED = 4
_MOST_RESIZED = 0.05  # how far a stretched mode's frames may be from its shape, as a logarithm


def downloaded_profiles() -> Path:
    return user_cache_path("streamcorrect", appauthor=False) / "lens_profiles"


def words(name: str) -> set[str]:
    """So that `hero11`, `HERO 11` and `Hero-11` are the same. Sizes and rates stay whole, or 2.7k would be a 7."""
    text = re.sub(r"(super|hyper)[\s_-]*(view)?(?![a-z])", r"\1view", name.casefold())
    text = re.sub(r"\b(osmo|one|ace)(action|rs?|x|pro)(?![a-z])", r"\1 \2", text)  # as the cameras' own tags spell them
    return set(re.findall(r"\d+(?:x|by)\d+|[\d.]+(?:fps|k|p|mm)(?![a-z])|\d+(?:\.\d+)?|[^\W\d_]+", text))


def from_catalogue(name: str, footage: Footage) -> LensChoice | None:
    """None if no camera of ours has that name.

    Left out, the mode is the file's, or else Wide. Another maker's lens on the camera is never taken for granted.
    """
    wanted, tags = words(name), footage.tags
    plain = [entry for entry in catalogue.entries() if words(entry.camera.partition(" with ")[2]) - {"lens"} <= wanted]
    named = [entry for entry in plain if wanted <= words(entry.name)]
    if not wanted & _MODES:
        usual = _preferring(named, lambda entry: entry.mode == (tags.mode or "wide"))
        named = [entry for entry in usual if words(entry.mode) >= words(tags.mode or "wide")]
    named = _preferring(named, lambda entry: words(entry.camera) <= wanted | _implied_words(entry.camera))
    named = _preferring(named, lambda entry: words(entry.mode) <= wanted)
    if not named:
        _refuse_mode(plain, wanted, tags.mode)
        return None
    shape = (footage.size, footage.pixel_aspect)
    nearest = {entry.name: entry for entry in sorted(named, key=lambda entry: -entry.mismatch(*shape))}.values()
    fitting = [
        (entry.name, entry.lens_for(*shape, tags.stabilisation).zoomed(tags.zoom))
        for entry in nearest
        if not entry.lens.stretch or entry.mismatch(*shape) < _MOST_RESIZED
    ]
    if not fitting:
        raise LensError(
            f"{named[0].name} has no {footage.size[0]}x{footage.size[1]} shape in our catalogue, and another would "
            "stretch the picture; pass a Gyroflow profile, or fisheye:FOV"
        )
    found, lens = _agreed(name, fitting, 1.02)
    return LensChoice(lens, "catalogue", f"{found}, from our catalogue")


def _refuse_mode(entries: list[catalogue.Entry], wanted: set[str], files_mode: str) -> None:
    """If the camera is one of ours, and only its mode is not."""
    camera = wanted - _MODES
    if modes := sorted({entry.mode for entry in entries if camera and camera <= words(entry.camera)}):
        mode = " ".join(sorted(wanted & _MODES)) or files_mode or "wide"
        raise LensError(
            f"our catalogue has that camera in {', '.join(modes)}, but not in {mode} mode; name one of those, or pass "
            "a Gyroflow profile"
        )


def _preferring(entries: list[catalogue.Entry], wanted: Callable[[catalogue.Entry], bool]) -> list[catalogue.Entry]:
    return list(filter(wanted, entries)) or entries


def _implied_words(camera: str) -> set[str]:
    """What people leave out of a camera's name: its maker, and a GoPro's Black."""
    return words(camera.split()[0]) | {"black", "osmo"}


def from_folder(name: str, folder: Path, footage: Footage) -> LensChoice | None:
    """None if no profile there has that name. Official, Wide and unstabilised ones come first."""
    if not folder.is_dir():
        raise LensError(f"{folder} is not a folder of profiles")
    wanted = words(name)
    files = (path for path in folder.rglob("*") if path.suffix.lower() == ".json" and not path.name.startswith("."))
    labels = {path: words(str(path.relative_to(folder).with_suffix(""))) for path in sorted(files)}
    named = [path for path, label in labels.items() if wanted <= label]
    if not named:
        return None
    if len(named) > _MOST_LOADED:
        raise LensError(f"{len(named)} profiles in {folder} match '{name}'; add the camera's model and mode")
    ranked: dict[tuple[bool, ...], list[tuple[str, Lens]]] = {}
    refusals = []
    for path in named:
        try:
            profile = load_profile(path)
            lens = profile.lens_for(footage.size, footage.pixel_aspect, footage.tags.stabilisation)
        except LensError as error:
            refusals.append(error)
            continue
        label = labels[path]
        other_mode = not wanted & _MODES and bool(label & (_MODES - {footage.tags.mode or "wide"}))
        stabilised = "eis" in label - wanted and "no" not in label
        ranked.setdefault((other_mode, not profile.official, stabilised), []).append((profile.name, lens))
    if not ranked:
        raise refusals[0]
    found, lens = _agreed(name, ranked[min(ranked)], _SAME_LENS)
    return LensChoice(lens.zoomed(footage.tags.zoom), "profile", f"the profile {found}")


def _agreed(name: str, candidates: list[tuple[str, Lens]], tolerance: float) -> tuple[str, Lens]:
    """The middle one of lenses that are alike; a name that fits different lenses is refused."""
    ordered = sorted(candidates, key=lambda candidate: candidate[1].field_of_view()[0])
    if ordered[-1][1].field_of_view()[0] > tolerance * ordered[0][1].field_of_view()[0]:
        spread = ordered[:: -(-len(ordered) // _MOST_LISTED)][: _MOST_LISTED - 1] + ordered[-1:]
        listed = "; ".join(dict.fromkeys(found for found, _ in spread))
        raise LensError(f"'{name}' fits different lenses, such as: {listed}")
    return ordered[(len(ordered) - 1) // 2]
