"""The warp that a live run settles on: ready for people anywhere at their height, so that it need never move."""

from contextlib import closing

import numpy as np

from streamcorrect.arrays import Array
from streamcorrect.export.warps import Warps
from streamcorrect.geometry.mesh import to_units
from streamcorrect.lens.model import Lens
from streamcorrect.media.picture import from_array
from streamcorrect.pipeline.session import Session
from streamcorrect.plan.planner import Planner
from streamcorrect.plan.summary import People, Summary
from streamcorrect.views.curves import curves_of, level_and_upright_lines


def ready_warp(planner: Planner, pixels: Array | None = None) -> Warps:
    """For the people in a photo, or if it shows none, for anyone."""
    picture = from_array(np.zeros(planner.layout.footage.size[::-1], np.uint8) if pixels is None else pixels)
    with closing(Session(planner)) as session:
        mesh, seen = session.mesh(picture, 0), session.seen
    if not seen.people:
        with closing(Session(planner, seen=_any_room(planner.layout.upright(planner.lens.lens)))) as session:
            mesh = session.mesh(picture, 0)
    return Warps(planner.layout, mesh[None], [0])


def _any_room(lens: Lens) -> Summary:
    """A summary with people anywhere, in front of level and upright lines.

    With no lines to hold it, the mesh would bend every wall.
    """
    everywhere = np.ones((128, 128), np.float32)
    curves, _ = curves_of(level_and_upright_lines(), lambda rays: to_units(lens.pixels(rays), lens.size))
    return Summary(People(bodies=everywhere, heads=0 * everywhere, largest=1.0), (curves[:, [0, -1]],))
