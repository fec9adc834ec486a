"""Fetching Gyroflow's public collection of profiles. Nothing calls this unless the user asks."""

import shutil
import tarfile
import tempfile
import zlib
from http.client import HTTPException
from pathlib import Path
from urllib.request import urlopen

from streamcorrect.errors import LensError
from streamcorrect.lens.profiles import LARGEST_PROFILE

COLLECTION = "https://github.com/gyroflow/lens_profiles/archive/refs/heads/main.tar.gz"
_MOST_BYTES = 1 << 30


def download_profiles(folder: Path, address: str = COLLECTION) -> int:
    """Replace `folder` with the archive's profiles and count them. If anything fails, it stays as it was."""
    folder.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=folder.parent) as scratch:
        fresh, archive, count, total = Path(scratch) / "fresh", Path(scratch) / "archive", 0, 0
        try:
            with urlopen(address, timeout=30) as response, archive.open("wb") as file:
                shutil.copyfileobj(response, file)
            with tarfile.open(archive) as members:
                for member in members:
                    if (total := total + member.size) > _MOST_BYTES:
                        raise ValueError(f"it unpacks to over {_MOST_BYTES >> 20} MiB")
                    if member.isfile() and member.name.lower().endswith(".json") and member.size <= LARGEST_PROFILE:
                        _unpack(members, member, fresh)
                        count += 1
        except (OSError, EOFError, ValueError, HTTPException, tarfile.TarError, zlib.error) as error:
            raise LensError(f"cannot fetch the profiles: {str(error).splitlines()[0]}") from error
        if not count:
            raise LensError("the archive holds no profiles")
        if folder.exists():
            folder.rename(Path(scratch) / "old")
        fresh.rename(folder)
    return count


def _unpack(archive: tarfile.TarFile, member: tarfile.TarInfo, folder: Path) -> None:
    """Only its content. `extract` has no filter that keeps a member inside the folder before Python 3.11.4."""
    path, content = (folder / member.name).resolve(), archive.extractfile(member)
    if not path.is_relative_to(folder.resolve()) or not content:
        raise ValueError(f"{member.name} would be written outside the folder")
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content.read())
