"""People's correction is weakened, a quarter at a time, until it passes the fit's check."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from streamcorrect.arrays import ForwardFlow
from streamcorrect.geometry.mesh import nodes_of, regrid
from streamcorrect.plan.fit_check import FitCheck
from streamcorrect.plan.restoring import Restoring, Scene, by_teacher

#: Each share of the correction that may be left, and the words for it.
WEAKENINGS = {0.75: "cut by a quarter", 0.5: "halved", 0.25: "cut to a quarter", 0: "dropped"}
_TO_SPARE = 0.125  # a share is taken only if this much more would pass too, since harm at a limit is plain to see


class Outcome(NamedTuple):
    flow: ForwardFlow
    share: float = 0  # how much of people's correction is in the flow
    people_fault: str | None = None  # the harm that all of that correction would have done
    framing_fault: str | None = None  # harm that remains with none of it


def weakened(scene: Scene, restoring: Restoring | None, check: FitCheck) -> Outcome:
    """The flow with as much of people's correction as passes the check."""
    fault = check.fault(restoring.flow) if restoring else None
    if restoring and not fault:
        return Outcome(restoring.flow, 1)
    bare = np.zeros((4, 4, 2))  # the flow with people passed over
    if not check.is_plain:
        bare = by_teacher(replace(scene, people=0 * scene.people), fine=False).flow
        if framing_fault := check.fault(bare):
            return Outcome(bare, framing_fault=framing_fault)
    if restoring:
        bare = regrid(bare, nodes_of(restoring.flow))
        for share in filter(None, WEAKENINGS):
            if not check.fault(bare + (share + _TO_SPARE) * (restoring.flow - bare)):
                return Outcome(bare + share * (restoring.flow - bare), share, fault)
    return Outcome(bare, 0, fault)
