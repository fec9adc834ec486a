"""How much an aim magnifies the view. A view that is turned towards the frame's edge narrows, to show no blank."""

from dataclasses import replace

from streamcorrect.lens.model import Lens
from streamcorrect.plan.layout import Layout


def aim_zoom(layout: Layout, lens: Lens) -> float:
    """Return the magnification that comes on top of the zoom setting. The lens is as stored."""
    if not layout.aim:
        return 1
    centred, aimed = (replace(layout, aim=aim, zoom=1).plain_view(layout.upright(lens)) for aim in (None, layout.aim))
    return round(float(centred.reach[0] / aimed.reach[0]), 2)
