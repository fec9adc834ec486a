"""One photo."""

from pathlib import Path

from streamcorrect.atomic import atomic_path
from streamcorrect.corrector import Corrector
from streamcorrect.jobs.report import Progress, Report
from streamcorrect.jobs.sources import mark_of, settled_lens, still_footage
from streamcorrect.lens.footage import LensChoice
from streamcorrect.media.stills import encode_still, read_still, still_format
from streamcorrect.settings import Settings
from streamcorrect.warp.saved import recording


def correct_still(
    source: Path,
    output: Path,
    settings: Settings,
    lens: LensChoice | None,
    save_warp: Path | None,
    progress: Progress | None,
) -> Report:
    kind, still = still_format(output), read_still(source)
    footage = still_footage(still)
    corrector = Corrector(footage, settings, lens=lens)
    lens, notes = settled_lens(corrector)
    if settings.strip_location:
        still.strip_location()
    content = encode_still(still, corrector(still.pixels), kind, mark_of(corrector, lens) or "streamcorrect")
    if progress:
        progress(1, 1)
    with atomic_path(output) as partial:
        partial.write_bytes(content)
        if save_warp and corrector.mesh is not None:
            with recording(save_warp) as recorder:
                recorder.add(corrector.mesh)
    return Report(source, output, lens, still.orientation.pair(corrector.layout.canvas), 1, notes)
