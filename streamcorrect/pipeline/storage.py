"""The .analysis file: a ZIP archive of `analysis.json`, and of `arrays.bin`, into which its arrays point.

The JSON mirrors the dataclasses, so renaming a field needs a new version and a migration. Nothing is unpickled."""

import io
import json
import zipfile
import zlib
from functools import cache
from math import prod
from pathlib import Path
from typing import Any, TypeVar, get_origin

import cattrs
import numpy as np
from cattrs.gen import make_dict_structure_fn, make_dict_unstructure_fn

from streamcorrect.arrays import Array
from streamcorrect.atomic import atomic_path
from streamcorrect.errors import MediaError
from streamcorrect.lens.footage import Footage
from streamcorrect.lens.projections import Projection

ANALYSIS_VERSION = 1
_INDEX, _ARRAYS = "analysis.json", "arrays.bin"
_LARGEST = 2 << 30  # bytes, once inflated, which is enough for days of footage
_DAMAGE = (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, LookupError, ValueError, TypeError, ExceptionGroup)

Stored = TypeVar("Stored")


def save(analysis: object, path: Path, overwrite: bool) -> None:
    arrays = io.BytesIO()
    index = {"version": ANALYSIS_VERSION, "analysis": _converter(arrays).unstructure(analysis)}
    try:
        with atomic_path(path, overwrite) as partial, zipfile.ZipFile(partial, "w") as archive:
            text = json.dumps(index, separators=(",", ":"), default=np.generic.item)
            for name, content in ((_INDEX, text), (_ARRAYS, arrays.getvalue())):
                archive.writestr(zipfile.ZipInfo(name), content, zipfile.ZIP_DEFLATED)
    except OSError as error:
        raise MediaError(f"cannot write {path}: {str(error.strerror).lower()}") from error


def load(kind: type[Stored], path: Path) -> Stored:
    try:
        content = path.open("rb")
    except OSError as error:
        raise MediaError(f"cannot read {path}: {str(error.strerror).lower()}") from error
    try:
        with content, zipfile.ZipFile(content) as archive:
            if sum(member.file_size for member in archive.infolist()) > _LARGEST:
                raise ValueError
            index = json.loads(archive.read(_INDEX))
            if index["version"] > ANALYSIS_VERSION:
                raise MediaError(f"{path} needs a newer streamcorrect")
            return _converter(io.BytesIO(archive.read(_ARRAYS))).structure(index["analysis"], kind)
    except (*_DAMAGE, OSError) as error:
        advice = "delete it, or make it again with streamcorrect analyse --overwrite"
        raise MediaError(f"{path} is damaged, or is not an analysis; {advice}") from error


def _converter(arrays: io.BytesIO) -> cattrs.Converter:
    """Return a converter between the dataclasses and JSON's types. It keeps bytes and arrays in `arrays`."""
    converter = cattrs.Converter()

    def write_bytes(content: bytes) -> list[int]:
        return [arrays.tell(), arrays.write(content)]

    def read_bytes(place: list[int], _: object = None) -> bytes:
        arrays.seek(place[0])
        return arrays.read(place[1])

    def write_array(array: Array) -> dict[str, Any]:
        """Store the first byte of every number, then the second, and so on. That order compresses far better."""
        planes = np.ascontiguousarray(array).reshape(-1).view(np.uint8).reshape(-1, array.itemsize).T
        return {"type": array.dtype.str, "shape": array.shape, "at": write_bytes(planes.tobytes())}

    def read_array(entry: dict[str, Any], _: object) -> Array:
        kind = np.dtype(str(entry["type"]))
        if kind.kind not in "biuf":
            raise ValueError(kind)
        planes = np.frombuffer(read_bytes(entry["at"]), np.uint8).reshape(kind.itemsize, prod(entry["shape"]))
        return planes.T.copy().view(kind).reshape(entry["shape"])

    def write_projection(projection: Projection) -> dict[str, Any]:
        kind = type(projection)
        return {"model": kind.__name__} | make_dict_unstructure_fn(kind, converter)(projection)

    @cache  # the lenses of a zoom then share one projection, and its table
    def read_projection(text: str) -> Projection:
        entry = json.loads(text)
        kind = {model.__name__: model for model in Projection.__subclasses__()}[entry["model"]]
        return make_dict_structure_fn(kind, converter)(entry, kind)

    converter.register_unstructure_hook(bytes, write_bytes)
    converter.register_structure_hook(bytes, read_bytes)
    converter.register_unstructure_hook_func(_is_array, write_array)
    converter.register_structure_hook_func(_is_array, read_array)
    converter.register_unstructure_hook(Projection, cache(write_projection))
    converter.register_structure_hook(Projection, lambda entry, _: read_projection(json.dumps(entry)))
    omitted: dict[str, Any] = dict.fromkeys(("sample", "frames", "weights"), cattrs.override(omit=True))
    converter.register_unstructure_hook(Footage, make_dict_unstructure_fn(Footage, converter, **omitted))
    converter.register_structure_hook(Footage, make_dict_structure_fn(Footage, converter, **omitted))
    return converter


def _is_array(hint: object) -> bool:
    return hint == Array or np.ndarray in (hint, get_origin(hint))
