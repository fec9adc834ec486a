"""A progress bar, shown only on a terminal."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import TYPE_CHECKING, Any

from tqdm import tqdm

if TYPE_CHECKING:
    from streamcorrect.pipeline.passes import Progress


@contextmanager
def progress_bar(name: str) -> Iterator["Progress"]:
    """Yield a progress callback. The bar appears only with the first frame, so it stays below earlier messages."""
    bars: list[Any] = []
    with ExitStack() as stack:

        def progress(done: int, total: int | None) -> None:
            if not bars:
                bars.append(
                    stack.enter_context(tqdm(desc=name, total=total, unit=" frames", leave=False, disable=None))
                )
            bars[0].update(done - bars[0].n)
            if done == total:
                bars[0].clear()

        yield progress
