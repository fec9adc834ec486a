"""Noticing a scene cut, across which nothing must be smoothed."""

import cv2
import numpy as np

from streamcorrect.media.picture import Picture

_SIGNATURE = (32, 18)
_LEAST_CHANGE = 0.45  # 1 - correlation
_TIMES_USUAL = 3
_FLAT = 0.03  # of the peak; the noise in a picture with less contrast than this is not a change


class CutDetector:
    """A cut is a change that is both large and sudden, so neither a fast pan nor a change of exposure is one."""

    def __init__(self) -> None:
        self._previous: np.ndarray | None = None
        self._usual = 1.0

    def is_cut(self, picture: Picture) -> bool:
        samples = picture.planes[0].samples
        sparse = samples[:: max(1, samples.shape[0] // 72), :: max(1, samples.shape[1] // 128)]
        signature = cv2.resize(sparse.astype(np.float32), _SIGNATURE, interpolation=cv2.INTER_AREA)
        signature = (signature - signature.mean()) / max(float(signature.std()), _FLAT * picture.peak)
        previous, self._previous = self._previous, signature
        if previous is None:
            return False
        change = float(np.mean((signature - previous) ** 2)) / 2
        cut = change > max(_LEAST_CHANGE, _TIMES_USUAL * self._usual)
        self._usual = (self._usual + change) / 2
        return cut
