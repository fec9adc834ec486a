"""A live result as the page shows it."""

import threading

import cv2
from av.video.reformatter import VideoReformatter

from streamcorrect.arrays import Array
from streamcorrect.live.session import Result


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
        """The original on the left of `split`, a share of the width."""
        picture = self._after.reformat(result.after, format="bgr24").to_ndarray()
        if edge := round(split * picture.shape[1]):
            picture[:, :edge] = self._original(result)[:, :edge]
        return picture

    def _original(self, result: Result) -> Array:
        """At the output's size. For another shape it is cropped, since stretching would pass for the lens's doing."""
        before, width, height = result.before, result.after.width, result.after.height
        scale = max(width / before.width, height / before.height)
        covering = self._before.reformat(before, round(scale * before.width), round(scale * before.height), "bgr24")
        left, top = (covering.width - width) // 2, (covering.height - height) // 2
        return covering.to_ndarray()[top : top + height, left : left + width]
