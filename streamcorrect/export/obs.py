"""An OBS script that adds one fixed warp as a filter, on OBS's own GPU."""

import hashlib
from importlib.resources import files
from pathlib import Path
from string import Template

import numpy as np
from PIL import Image

from streamcorrect.atomic import atomic_path
from streamcorrect.errors import SettingsError
from streamcorrect.export.warps import Warps
from streamcorrect.jobs.outputs import check_outputs
from streamcorrect.lens.model import ASPECT_TOLERANCE

_SPAN = 8  # the map holds positions from -3.5 to 4.5 frames, in 24 bits; the shader has the same figure


def write_obs_script(warps: Warps, script: Path, strength: float, overwrite: bool) -> list[Path]:
    """Write the script, and beside it a PNG that holds the mesh's x and y at strength 1, then at strength 0."""
    if script.suffix.lower() != ".lua":
        raise SettingsError(f"{script}: an OBS script's name must end in .lua")
    picture = script.with_suffix(".map.png")
    check_outputs([], [script, picture], overwrite)
    shares = [(mesh + 0.5) / warps.source for mesh in (next(iter(warps)), warps.upright(warps.layout.unchanged))]
    planes = np.hstack([mesh[..., axis] for mesh in shares for axis in range(2)])
    codes = (((planes - 0.5) / _SPAN + 0.5).clip(0, 1) * (2**24 - 1)).round().astype(np.uint32)
    default = script.stem == "streamcorrect"
    values = {
        # Saved scenes find the filter by its id, which therefore depends on the script's name alone.
        "id": _text(
            "streamcorrect" if default else f"streamcorrect_{hashlib.sha256(_bytes(script.stem)).hexdigest()[:8]}"
        ),
        "name": _text("streamcorrect" if default else f"streamcorrect ({script.stem})"),
        "map": _text(picture.name),
        "shader": f"[[\n{files(__package__).joinpath('filter.effect').read_text(encoding='utf-8')}]]",
        "strength": strength,
        "tolerance": ASPECT_TOLERANCE,
        "source": "{{ {}, {} }}".format(*warps.source),
        "output": "{{ {}, {} }}".format(*warps.size),
        "nodes": "{{ {1}, {0} }}".format(*shares[0].shape),
    }
    template = Template(files(__package__).joinpath("filter.lua").read_text(encoding="utf-8"))
    with atomic_path(script, overwrite) as partial_script, atomic_path(picture, overwrite) as partial_picture:
        Image.fromarray(np.dstack([codes >> 16, codes >> 8, codes]).astype(np.uint8)).save(partial_picture, "PNG")
        partial_script.write_text(template.substitute(values), encoding="utf-8")
    return [script, picture]


def _text(text: str) -> str:
    """Quote text as a Lua string, escaped so that none of it can run as code."""
    return '"' + "".join(chr(b) if bytes([b]).isalnum() or b in b" ._-()" else f"\\{b:03}" for b in _bytes(text)) + '"'


def _bytes(text: str) -> bytes:
    return text.encode(errors="surrogateescape")
