"""The 81 facial landmarks of FaceAcc, by their numbers in MediaPipe's face mesh."""

from pathlib import Path

from streamcorrect.arrays import Array
from streamcorrect.errors import SettingsError

# fmt: off
LANDMARKS = (
    0, 4, 13, 14, 17, 19, 33, 37, 39, 41, 52, 53, 55, 58, 61, 63, 65, 66, 70, 75, 84, 91, 93, 105, 127, 129, 131, 132,
    133, 136, 145, 150, 152, 154, 157, 159, 161, 163, 172, 176, 179, 181, 234, 263, 267, 269, 271, 282, 283, 285, 288,
    293, 295, 296, 300, 305, 306, 314, 321, 323, 334, 356, 358, 360, 361, 362, 365, 374, 379, 381, 384, 386, 388, 390,
    397, 400, 403, 405, 454, 468, 473,
)
# fmt: on
NOSE_TIP = LANDMARKS.index(4)


def find_faces(rgb: Array, labels: Array, model: Path) -> Array:
    """Every MediaPipe release installs a second OpenCV, and the later ones report their use to Google."""
    raise SettingsError("MediaPipe is no longer run; put each picture's landmarks in NAME.faces.json beside it")
