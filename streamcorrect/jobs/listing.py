"""Everything under a folder, sorted into what is to be corrected and what is passed over, and why."""

import os
from dataclasses import dataclass, field
from pathlib import Path

from streamcorrect.errors import MediaError
from streamcorrect.jobs.state import STATE_FOLDER, is_our_output
from streamcorrect.media.decode.opening import open_video
from streamcorrect.media.encode.encoders import CONTAINERS
from streamcorrect.media.photos.stills import RAW_ENDINGS, STILL_FORMATS, is_still

VIDEO_ENDINGS = {*CONTAINERS, ".mpg", ".mpeg", ".mxf", ".wmv", ".flv", ".3gp"}
OURS = "streamcorrect made it"
_PROXY = "the camera's small copy of a clip"
_PROXY_PREFIXES = ("LRV_", "PRO_LRV_")  # Insta360's
_PROXY_ENDINGS = (".lrv", ".lrf", ".thm", ".scr")
_PROXY_FOLDERS = {"THMBNL", "THM", "SUB", "MISC"}


@dataclass
class Listing:
    media: list[Path] = field(default_factory=list)
    passed_over: dict[Path, str] = field(default_factory=dict)  # a folder stands for all that is in it
    unreadable: dict[Path, str] = field(default_factory=dict)


def list_folder(root: Path, output_folder: Path) -> Listing:
    listing = Listing()

    def note_unreadable(error: OSError) -> None:
        listing.unreadable[Path(error.filename)] = f"cannot read {error.filename}: {str(error.strerror).lower()}"

    for parent, folders, names in os.walk(root, onerror=note_unreadable):
        on_card = any(part.upper() in ("DCIM", "M4ROOT") for part in (Path(parent).name, *folders))
        inside, folders[:] = sorted(folders), []
        for folder in (Path(parent, name) for name in inside):
            if folder.name == STATE_FOLDER or folder.resolve() == output_folder:
                continue
            if reason := _against_folder(folder, on_card):
                listing.passed_over[folder] = reason
            else:
                folders.append(folder.name)
        for path in (Path(parent, name) for name in sorted(names)):
            if reason := _against_file(path):
                listing.passed_over[path] = reason
            else:
                listing.media.append(path)
    return listing


def looks_still(path: Path) -> bool:
    """Whether the file is a photo. Its name decides where it can, so that an unreadable file still gets an outcome."""
    if (ending := path.suffix.lower()) in STILL_FORMATS or ending in VIDEO_ENDINGS:
        return ending in STILL_FORMATS
    try:
        return is_still(path)
    except MediaError:
        return False


def _against_folder(folder: Path, on_card: bool) -> str | None:
    if folder.name.startswith((".", "$")) or folder.name == "System Volume Information":
        return "a hidden folder"
    if on_card and folder.name.upper() in _PROXY_FOLDERS:
        return "the camera's folder of thumbnails and small copies"
    return "a link to another folder" if folder.is_symlink() else None


def _against_file(path: Path) -> str | None:
    ending = path.suffix.lower()
    if path.name.startswith("."):
        return "a hidden file"
    if path.name.upper().startswith(_PROXY_PREFIXES) or ending in _PROXY_ENDINGS:
        return _PROXY
    if path.exists() and not path.is_file():
        return "not a plain file"
    if is_our_output(path):
        return OURS
    if ending in RAW_ENDINGS:
        return "a raw photo; develop it to a TIFF or JPEG, and correct that"
    return None if ending in VIDEO_ENDINGS or looks_still(path) else _against_video(path)


def _against_video(path: Path) -> str | None:
    """Say why the file is not a video, or None if it opens as one, whatever its name."""
    try:
        with open_video(path) as (_, video):
            return None if video.codec_context.width else "it is not a video or a photo"
    except MediaError as error:
        return str(error).removeprefix(f"cannot read {path}: ").replace(str(path), "it")
