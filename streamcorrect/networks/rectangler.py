"""ConBo-Net, as the base install runs it."""

from pathlib import Path
from typing import NamedTuple

import numpy as np

from streamcorrect.arrays import Array
from streamcorrect.networks import runtime
from streamcorrect.networks.shape import ConboShape
from streamcorrect.warp.mesh import regrid

SHIPPED_CONBO = runtime.SHIPPED / "conbo.onnx"


class Meshes(NamedTuple):
    """Backward flows (nodes, nodes, 2) in view units of the whole frame."""

    flow: Array
    rectification: Array  # the network's own guess, from the picture alone


class OnnxRectangler:
    def __init__(self, path: Path = SHIPPED_CONBO) -> None:
        self._shape = ConboShape.model_validate_json(runtime.read_shape(path, "conbo"))
        self._session, self.size = runtime.session(path), (self._shape.side, self._shape.side)

    def __call__(self, picture: Array, rectification: Array, aspect: float) -> Meshes:
        """`picture` is the whole upright frame, squeezed to `size`; `rectification` is the flow of its lens's crop."""
        inputs = {
            "picture": picture,
            "lens": regrid(rectification, (self._shape.nodes,) * 2),
            "aspect": np.array([aspect]),
        }
        outputs = self._session.run(Meshes._fields, {name: x[None].astype(np.float32) for name, x in inputs.items()})
        return Meshes(*(output[0] for output in outputs))
