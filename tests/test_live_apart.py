"""The lens search runs in a process of its own, so that ending a run need not wait for it."""

import os
import threading
from functools import partial

import pytest

from streamcorrect import LensError, StreamcorrectError
from streamcorrect.jobs.apart import run_apart
from streamcorrect.lens.choose import check_lens
from tests.browsing import jobs_apart
from tests.test_live import live
from tests.waiting import eventually


def test_a_jobs_result_its_refusal_and_its_crash_come_back():
    never = threading.Event()
    assert run_apart(partial(pow, 2, 5), never) == 32
    with pytest.raises(LensError, match="degrees"):
        run_apart(partial(check_lens, "fisheye:wide"), never)
    with pytest.raises(StreamcorrectError, match="status 7"):
        run_apart(partial(os._exit, 7), never)


def test_ending_a_run_does_not_wait_for_its_lens_search(clip):
    with live(clip, lens="auto"):
        (search,) = eventually(jobs_apart)
        search.suspend()  # so that it would never finish
    assert not search.is_running()
