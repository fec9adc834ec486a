"""Plans a single picture, as the papers do, with a warp fitted to it alone. It counts as a recording of one frame."""

import logging
from dataclasses import replace

from streamcorrect.analysis.motion.measured import CameraMotion
from streamcorrect.analysis.packing import PackedObservation
from streamcorrect.analysis.records import Observation
from streamcorrect.errors import SettingsError
from streamcorrect.lens.choose import choose_lens
from streamcorrect.lens.footage import Footage, LensChoice
from streamcorrect.media.picture import Picture
from streamcorrect.pipeline.analysis import Analysis, FramePass, KeyframePass
from streamcorrect.pipeline.instruments import Instruments
from streamcorrect.pipeline.method import Method
from streamcorrect.pipeline.needs import Needs
from streamcorrect.pipeline.planning import plan
from streamcorrect.plan.planned import Plan
from streamcorrect.plan.planner import Planner
from streamcorrect.settings import Settings

log = logging.getLogger(__name__)

_NO_MOTION = "A photo has no motion, so --stabilise and --gyro do nothing to it"


def picture_planner(footage: Footage, settings: Settings, lens: LensChoice | None = None) -> Planner:
    lens = lens or choose_lens(settings.lens, replace(footage, weights=settings.weights), settings.profiles)
    log.info("Lens: %s", lens)
    settings = settings.model_copy(update={"range": (), "key": ()})  # a card's settings may have these for its videos
    # On one thread the student shares its graph, and its run of the stem, with the search for the lens.
    return Planner(footage, lens.at(0), settings, threads=1)


class PicturePlanner:
    """Plans any number of pictures that have the planner's size and lens."""

    def __init__(self, planner: Planner) -> None:
        if planner.settings.changes_with_time:
            raise SettingsError("ranges and keys are for a video, and a picture has no time")
        self._planner, self._needs = planner, Needs.of(planner.settings, planner.lens)
        self._instruments = Instruments(planner.layout.footage, planner.lens, planner.settings, planner.threads)

    def observe(self, picture: Picture) -> Observation:
        """Observe the picture once, at the higher resolution, for every need."""
        return self._instruments.observer(self._needs, fine=True)(picture, 0) if self._needs else Observation(0, 0)

    def plan(self, observation: Observation) -> Plan:
        planner, seen = self._planner, (PackedObservation.of(observation),) * bool(self._needs)
        subjects, downs = (seen, ()) if self._needs.subjects else ((), seen)  # so that the camera sees it once
        at_rest = FramePass((), CameraMotion.at_rest([0]), is_tracked=True, subjects=subjects, downs=downs)
        analysis = Analysis(
            (), Method({}), planner.layout.footage, (0, 0), planner.lens, KeyframePass((), seen, seen), at_rest
        )
        planned = plan(planner, analysis)
        is_idle = planner.settings.stabilises or planner.settings.gyro_file
        return replace(planned, notes=(_NO_MOTION, *planned.notes)) if is_idle else planned

    def __call__(self, picture: Picture) -> Plan:
        return self.plan(self.observe(picture))
