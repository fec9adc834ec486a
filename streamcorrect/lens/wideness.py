"""Whether a lens is known to be wide enough to stretch people. Through any other, they are left as they are."""

from dataclasses import replace

from streamcorrect.lens.footage import LensChoice

WIDE_IF_TAGGED = 80  # degrees across the diagonal
WIDE_IF_MEASURED = 89  # a measured focal length may be a sixth too short, and 80° would then read as this
NOT_WIDE = "not wide enough to stretch people"


def people_if_wide(choice: LensChoice, least_fov: float) -> LensChoice:
    """The same choice, which corrects people only if the lens sees at least `least_fov` degrees."""
    if not choice.restores_people or choice.lens.field_of_view()[2] >= least_fov:
        return choice
    return replace(choice, restores_people=False, reason=f"{choice.reason}; {NOT_WIDE}")
