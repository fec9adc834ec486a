"""Settling on a lens: the one that the user names, or the best that the footage itself gives."""

import re
from contextlib import suppress
from pathlib import Path

from streamcorrect.errors import LensError
from streamcorrect.lens import catalogue, names
from streamcorrect.lens.calibrations import SUFFIXES, load_lens_file
from streamcorrect.lens.footage import Footage, LensChoice
from streamcorrect.lens.model import Lens
from streamcorrect.lens.pictured import checked, from_pictures, straight_lens, unless_bent
from streamcorrect.lens.projections import Rectilinear
from streamcorrect.lens.sample import Sample
from streamcorrect.lens.tags import marked_fov
from streamcorrect.lens.wideness import WIDE_IF_MEASURED, WIDE_IF_TAGGED, people_if_wide

_NARROWEST_DOUBTED = 20  # degrees by EXIF; no fisheye adapter fits a longer lens
_WIDEST_TRUSTED = 90  # degrees by EXIF; a wider lens may well be a fisheye
_OVERRULING = 3  # the support that overrules a claim of straightness, as a multiple of the usual
_NARROWEST_CIRCULAR = 140
_DEGREE_SIGNS = "°º" + "°º".encode().decode("ascii", "surrogateescape")  # the last as an ASCII locale hands them over


def is_auto(spec: str) -> bool:
    return spec.strip().lower() == "auto"


def needs_pictures(spec: str) -> bool:
    """Whether there is no answer until some frames have been seen."""
    formula = _formula(spec)
    return spec.strip().lower() in ("auto", "conbo") or bool(
        formula and formula[0] == "fisheye" and _NARROWEST_CIRCULAR <= formula[1] <= 270
    )


def choose_lens(spec: str, footage: Footage, profiles: Path | None = None, on_disk: bool = True) -> LensChoice:
    """The lens that `spec` means. Turn `on_disk` off for text from a web page, which must not be read as a path."""
    if is_auto(spec):
        return _automatic(footage, profiles)
    if spec.strip().lower() == "conbo":
        from streamcorrect.lens.blind import blind_lens

        return blind_lens(footage)
    if spec.strip().lower() == "none":
        return LensChoice(straight_lens(footage, _stated_fov(footage)), "none", "left alone, as asked")
    if formula := _formula(spec):
        return _from_formula(*formula, footage)
    if not on_disk:
        return _named(spec, footage, profiles)
    path = Path(spec).expanduser()
    if spec.lower().endswith(SUFFIXES) or (spec.strip() and path.is_file()):
        profile = load_lens_file(path, footage.size)
        lens = profile.lens_for(footage.size, footage.pixel_aspect, footage.tags.stabilisation)
        return LensChoice(lens, "profile", f"the profile {path.name}")
    if spec.strip() and path.is_dir():
        camera = footage.tags.name
        if choice := names.from_folder(camera, path, footage):
            return _checked(choice, footage)
        raise LensError(f"{path} has no profile for {camera or 'this footage'}")
    return _named(spec, footage, profiles)


def check_lens(spec: str) -> None:
    """Refuse a lens that is wrong whatever the footage."""
    if formula := _formula(spec):
        _from_formula(*formula, Footage((16, 16)))
    elif spec.lower().endswith(SUFFIXES):
        load_lens_file(Path(spec).expanduser())


def _stated_fov(footage: Footage) -> float | None:
    """The diagonal of footage whose tags say that it is a perspective view."""
    tags = footage.tags
    if tags.mark:
        return marked_fov(tags.mark)
    if tags.mode == "linear":
        known = _known_camera(footage, None)
        return tags.diagonal_fov or (known.lens.field_of_view()[2] if known else None)
    return None if tags.mode or _is_action_camera(tags.camera) else tags.diagonal_fov


def _formula(spec: str) -> tuple[str, float] | None:
    found = re.fullmatch(r"\s*(fisheye|rectilinear)\s*(?::(.*))?", spec, re.IGNORECASE)
    if not found:
        return None
    try:
        return found[1].lower(), float((found[2] or "").strip().rstrip(_DEGREE_SIGNS))
    except ValueError:
        raise LensError(f"'{spec}' needs the diagonal field of view in degrees, as in {found[1]}:120") from None


def _from_formula(kind: str, degrees: float, footage: Footage) -> LensChoice:
    lens = (Lens.fisheye if kind == "fisheye" else Lens.rectilinear)(footage.size, degrees, footage.pixel_aspect)
    if kind == "fisheye" and degrees >= _NARROWEST_CIRCULAR:
        sample = Sample.of(footage, run_length=1)
        if sample.circle:
            lens = sample.circle.fisheye(sample.size, degrees).scaled(footage.size)
            return LensChoice(lens, "given", f"a circular fisheye, {degrees:g}° across its circle")
    return LensChoice(lens, "given", f"{kind}:{degrees:g}")


def _named(name: str, footage: Footage, profiles: Path | None) -> LensChoice:
    """A camera's name is checked against the pictures, as a tag is. If the file's tags give it too, they are used."""
    tags = footage.tags
    if (tags.lens or _known_camera(footage, profiles)) and set() < names.words(name) <= names.words(tags.name):
        return _automatic(footage, profiles)
    claimed = _from_name(name, footage, profiles)
    return claimed if tags.mark else _checked(claimed, footage)


def _from_name(name: str, footage: Footage, profiles: Path | None) -> LensChoice:
    """Search the user's own folder, then our catalogue, then the downloaded collection."""
    if not names.words(name):
        raise LensError(f"'{name}' names no lens")
    if profiles and (choice := names.from_folder(name, profiles, footage)):
        return choice
    downloaded = names.downloaded_profiles()
    refusal = LensError(
        f"'{name}' is no camera that we know, and no file; 'streamcorrect lens --list' shows the cameras, and "
        "'streamcorrect lens --download-profiles' adds thousands"
    )
    try:
        if choice := names.from_catalogue(name, footage):
            return choice
    except LensError as error:
        refusal = error
    if downloaded.is_dir() and (choice := names.from_folder(name, downloaded, footage)):
        return choice
    raise refusal


def _automatic(footage: Footage, profiles: Path | None) -> LensChoice:
    tags = footage.tags
    if tags.mark:
        fov = marked_fov(tags.mark)
        reason = "straight, since streamcorrect has corrected this already"
        marked = LensChoice(straight_lens(footage, fov), "mark", reason, reshaped=not fov, restores_people=bool(fov))
        return people_if_wide(marked, WIDE_IF_MEASURED)  # the mark may record a measurement
    return people_if_wide(_from_tags_or_pictures(footage, profiles), WIDE_IF_TAGGED)


def _from_tags_or_pictures(footage: Footage, profiles: Path | None) -> LensChoice:
    tags = footage.tags
    if tags.mode == "linear":
        fov, reason = _stated_fov(footage), f"{tags.camera} linear, which the camera has straightened"
        return _checked(LensChoice(straight_lens(footage, fov), "metadata", reason, restores_people=bool(fov)), footage)
    if tags.lens:
        return _checked(LensChoice(tags.lens, "metadata", f"{tags.name}, from the file's own lens data"), footage)
    if known := _known_camera(footage, profiles):
        return _checked(known, footage)
    if not (fov := _stated_fov(footage)):
        return from_pictures(footage)
    stated = LensChoice(straight_lens(footage, fov), "exif", "a straight lens, by the focal length in EXIF")
    if fov < _NARROWEST_DOUBTED:
        return stated
    return unless_bent(stated, footage, 1 if fov > _WIDEST_TRUSTED else _OVERRULING)


def _checked(claimed: LensChoice, footage: Footage) -> LensChoice:
    if isinstance(claimed.lens.projection, Rectilinear):
        return unless_bent(claimed, footage, _OVERRULING)
    return checked(claimed, footage, exact=claimed.source == "metadata" or footage.tags.stabilisation == "no-eis")


def _known_camera(footage: Footage, profiles: Path | None) -> LensChoice | None:
    tags = footage.tags
    if not tags.camera or not tags.mode:
        return None
    name = tags.name
    if profiles and (choice := names.from_folder(name, profiles, footage)):
        return choice
    with suppress(LensError):  # cropped since it was filmed
        return names.from_catalogue(name, footage)
    return None


def _is_action_camera(camera: str) -> bool:
    """An action camera's EXIF gives a focal length as if the lens were straight."""
    return any(words <= names.words(camera) for words in map(names.words, catalogue.FISHEYE_MAKERS))
