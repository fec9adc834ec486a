"""Under `auto`, people are corrected only through a lens that is known to be wide."""

import numpy as np
import pytest

from streamcorrect.lens.choose import choose_lens
from streamcorrect.lens.footage import Footage
from streamcorrect.lens.tags import CameraTags, make_mark
from streamcorrect.media.picture import from_array

HD = (1920, 1080)


@pytest.mark.parametrize(
    ("tags", "restores"),
    [
        (CameraTags(), False),
        (CameraTags("Phone", diagonal_fov=69), False),
        (CameraTags("Phone", diagonal_fov=79.5), False),
        (CameraTags("Phone", diagonal_fov=118), True),
        (CameraTags("Acme Z9", "linear"), False),
        (CameraTags("GoPro HERO10 Black", "linear"), True),
        (CameraTags("GoPro HERO10 Black", "wide"), True),
        (CameraTags(mark=make_mark(75)), False),
        (CameraTags(mark=make_mark(None)), False),
        (CameraTags(mark=make_mark(120)), True),
    ],
)
def test_only_a_tagged_wide_lens_has_its_people_corrected(tags, restores):
    assert choose_lens("auto", Footage(HD, tags=tags)).restores_people is restores


def test_pictures_that_show_no_field_of_view_are_left_alone():
    noise = np.random.default_rng(0).integers(60, 200, (180, 320), np.uint8)
    choice = choose_lens("auto", Footage((320, 180), sample=lambda: [[from_array(noise)]]))
    assert not choice.restores_people
    assert choice.reason.startswith("left alone")


@pytest.mark.parametrize("spec", ["none", "rectilinear:60"])
def test_a_lens_that_the_user_gives_has_its_people_corrected(spec):
    assert choose_lens(spec, Footage(HD)).restores_people
