"""A plan in the form that the browser's player and timeline take."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import numpy as np

from streamcorrect.analysis.packing import PackedObservation
from streamcorrect.arrays import Array, Mesh
from streamcorrect.geometry.mesh import nodes_for, sample, to_pixels, to_units, unit_grid
from streamcorrect.lens.footage import ROUNDING
from streamcorrect.pipeline.instruments import student_threads
from streamcorrect.pipeline.planning import plan
from streamcorrect.plan.compose import share_kept
from streamcorrect.plan.planned import Plan
from streamcorrect.plan.planner import Planner
from streamcorrect.plan.summary import People
from streamcorrect.settings import Settings
from streamcorrect.settings.camera import POINTING
from streamcorrect.web.drafts import draft_of
from streamcorrect.web.measuring import Measured
from streamcorrect.web.preview import view_of

CHUNK = 15  # frames whose meshes are sent together
_NODES = 1600  # of a mesh in the browser
_SAMPLES = 80  # along each track of the timeline


class Playback:
    """The `times` are those of the clip's frames, in its own seconds."""

    def __init__(self, measured: Measured, settings: Settings, times: Sequence[float]) -> None:
        assert measured.analysis
        self._analysis, self._span, self._times = measured.analysis, measured.span, times
        self._after, self._before = self._plan(settings), self._plan(_uncorrected(settings))
        layout = self._after.layout
        self._size = layout.footage.orientation.pair((round(layout.size[0] * layout.pixel_aspect), layout.size[1]))
        self._nodes = nodes_for(self._size[0] / self._size[1], _NODES)
        self._grid = unit_grid(self._nodes)

    def meshes(self, chunk: int) -> bytes:
        """Return float32s: for each frame the indices of its two meshes, after and before, and then the meshes.

        A mesh holds upright texture coordinates. One that serves several frames is sent once."""
        times = self._times[chunk * CHUNK : (chunk + 1) * CHUNK]
        meshes = [each.mesh(self._span[0] + time) for time in times for each in (self._after, self._before)]
        distinct = {id(mesh): mesh for mesh in meshes}
        indices = [list(distinct).index(id(mesh)) for mesh in meshes]
        return np.concatenate([indices, *map(self._for_browser, distinct.values())], axis=None, dtype="<f4").tobytes()

    def described(self) -> dict[str, Any]:
        after, sampled = self._after, self._span[0] + np.linspace(self._times[0], self._times[-1], _SAMPLES)
        return {
            "size": self._size,
            "nodes": self._nodes,
            "chunk": CHUNK,
            "view": view_of(after.layout, after.lens.main),
            "notes": after.notes,
            "shots": self._shots(),
            "people": self._people(sampled),
            "kept": [round(share_kept(after.mesh(time), after.lens.at(time).lens), 3) for time in sampled],
        }

    def _plan(self, settings: Settings) -> Plan:
        planner = Planner(self._analysis.footage, self._analysis.lens, settings, threads=student_threads())
        return plan(planner, self._analysis, self._span)

    def _for_browser(self, mesh: Mesh) -> Array:
        footage = self._after.layout.footage
        units = sample(footage.orientation.upright_flow(to_units(mesh, footage.size)), self._grid)
        size = footage.orientation.pair(footage.size)
        return np.nan_to_num((to_pixels(units, size) + 0.5) / size, nan=-1).clip(-10, 10)

    def _shots(self) -> list[dict[str, Any]]:
        """The shots are those of the analysis, so that they stay put when the settings change."""
        origin, analysis = self._span[0], self._analysis
        passes = [each for each in (analysis.frame_pass, analysis.keyframe_pass) if each]
        cuts = {*(passes[0].cuts if passes else ()), *(shot.start for shot in analysis.lens.shots)}
        last = self._times[-1] + ROUNDING
        starts = sorted(
            {0.0, *(round(cut - origin, 5) for cut in cuts if self._times[0] < cut - origin - ROUNDING < last)}
        )
        shots = []
        for start, end in pairwise([*starts, np.inf]):
            parts = self._after.shots_between(origin, start, min(end, last + 1))
            shots.append(
                {
                    "start": start,
                    "end": end if end < np.inf else None,
                    "lens": "; ".join(dict.fromkeys(str(part.lens) for part in parts)),
                    "done": list(dict.fromkeys(step for part in parts for step in part.done)),
                    "evidence": list(dict.fromkeys(line for part in parts for line in part.evidence)),
                    "held_back": list(dict.fromkeys(line for part in parts for line in part.held_back)),
                }
            )
        return shots

    def _people(self, times: Array) -> list[bool]:
        dense, sparse = self._analysis.frame_pass, self._analysis.keyframe_pass
        seen: Sequence[PackedObservation] = (dense and dense.subjects) or (sparse and sparse.people) or ()
        if not seen:
            return [False] * len(times)
        nearest = np.interp(times, [each.time for each in seen], range(len(seen))).round().astype(int).tolist()
        has_people = {index: People.of(seen[index].unpacked()) is not None for index in set(nearest)}
        return [has_people[index] for index in nearest]


def _uncorrected(settings: Settings) -> Settings:
    """Return the settings of the "before" half, which looks the same way but is neither straightened nor steadied."""
    draft = draft_of(settings)

    def pointing(entries: list[dict[str, Any]], places: set[str]) -> list[dict[str, Any]]:
        kept = ({name: entry[name] for name in entry.keys() & {*POINTING, "frame", *places}} for entry in entries)
        return [entry for entry in kept if entry.keys() - places]

    whole = {name: draft[name] for name in draft.keys() & {*POINTING, "frame", "size"}}
    ranges, keys = pointing(draft.get("range", []), {"start", "end"}), pointing(draft.get("key", []), {"time"})
    return Settings.of(**whole, strength=0, people="off", range=ranges, key=keys)
