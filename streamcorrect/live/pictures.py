"""A live result as the page shows it."""

import threading

import cv2
from av.video.reformatter import VideoReformatter

from streamcorrect.arrays import Array
from streamcorrect.live.session import Result
from streamcorrect.media.frames import source_frame
from streamcorrect.pipeline.devices import device_for
from streamcorrect.pipeline.rendering import render


class Pictures:
    """Viewers of one frame share its JPEG."""

    def __init__(self) -> None:
        self._lock, self._before, self._after = threading.Lock(), VideoReformatter(), VideoReformatter()
        self._last: tuple[object, dict[float, bytes]] = (None, {})

    def jpeg(self, result: Result, split: float) -> bytes:
        with self._lock:
            if self._last[0] is not result.after or len(self._last[1]) > 8:
                self._last = (result.after, {})
            if split not in self._last[1]:
                encoded = cv2.imencode(".jpg", self._bgr(result, split), [cv2.IMWRITE_JPEG_QUALITY, 88])[1]
                self._last[1][split] = encoded.tobytes()
            return self._last[1][split]

    def png(self, result: Result) -> bytes:
        with self._lock:
            picture = self._bgr(result, 0)
        return cv2.imencode(".png", picture)[1].tobytes()

    def _bgr(self, result: Result, split: float) -> Array:
        """Return the result, with the original left of `split`, which is a share of the width."""
        picture = self._after.reformat(result.after, format="bgr24").to_ndarray()
        if edge := round(split * picture.shape[1]):
            picture[:, :edge] = self._original(result)[:, :edge]
        return picture

    def _original(self, result: Result) -> Array:
        """Return the uncorrected frame, with the output's shape, aim and zoom."""
        before = render(source_frame(result.before, 0), result.layout.unchanged, result.layout, device_for("cpu"))
        return self._before.reformat(before, result.after.width, result.after.height, "bgr24").to_ndarray()
