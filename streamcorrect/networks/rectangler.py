"""ConBo-Net, as the base install runs it. Its flows are over the whole upright frame."""

from pathlib import Path

import numpy as np

from streamcorrect.arrays import Array, BackwardFlow, Units
from streamcorrect.geometry.mesh import regrid
from streamcorrect.networks import runtime
from streamcorrect.networks.line_maps import line_map
from streamcorrect.networks.shape import ConboShape

SHIPPED_CONBO = runtime.SHIPPED / "conbo.onnx"


class Rectangler:
    def __init__(self, path: Path = SHIPPED_CONBO) -> None:
        self._weights = runtime.read_weights(path, "conbo")
        self.shape = ConboShape.model_validate_json(self._weights.shape)
        self.size, self._nodes = (self.shape.side, self.shape.side), (self.shape.nodes, self.shape.nodes)

    def rectification(self, picture: Array, aspect: float) -> BackwardFlow:
        """The lens's flow, as guessed from an RGB picture that is squeezed to `size`."""
        given = {"aspect": np.array([aspect])} if self.shape.lines else self._lens(np.zeros((3, 3, 2)), aspect)
        return self._weights.first()(picture=picture, **given)["rectification"]

    def flow(self, lines: Units, weight: float, rectification: BackwardFlow, aspect: float) -> BackwardFlow:
        """For curves (n, points, 2) of this weight each. `rectification` is the flow of the lens's crop."""
        drawn = line_map(lines, self.shape.cells, aspect, weight)
        return self._weights.second()(lines=drawn, **self._lens(rectification, aspect))["flow"]

    def flow_of_picture(self, picture: Array, rectification: BackwardFlow, aspect: float) -> BackwardFlow:
        """For a network whose shape has no `lines`."""
        return self._weights.first()(picture=picture, **self._lens(rectification, aspect))["flow"]

    def _lens(self, rectification: BackwardFlow, aspect: float) -> dict[str, Array]:
        return {"lens": regrid(rectification, self._nodes), "aspect": np.array([aspect])}
