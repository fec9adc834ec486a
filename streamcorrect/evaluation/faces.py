"""The 81 facial landmarks of FaceAcc, from MediaPipe's Face Landmarker."""

from pathlib import Path

import cv2
import numpy as np

from streamcorrect.arrays import Array
from streamcorrect.errors import MediaError, needs_extra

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
    """Landmarks (n, 81, 2) in pixels. The model wants a large face, so it is shown the top of each person."""
    with needs_extra("faces", "--face-model"):
        import mediapipe
        from mediapipe.tasks.python import BaseOptions, vision
    try:
        options = vision.FaceLandmarkerOptions(BaseOptions(model_asset_buffer=model.read_bytes()))
        landmarker = vision.FaceLandmarker.create_from_options(options)
    except (OSError, RuntimeError, ValueError) as error:
        raise MediaError(f"{model} is not MediaPipe's face_landmarker.task") from error
    faces = []
    with landmarker:
        for person in np.unique(labels[labels > 0]):
            left, top, width, height = cv2.boundingRect((labels == person).astype(np.uint8))
            head = np.ascontiguousarray(rgb[top : top + min(width, height), left : left + width])
            for face in landmarker.detect(mediapipe.Image(mediapipe.ImageFormat.SRGB, head)).face_landmarks:
                points = np.array([(face[index].x, face[index].y) for index in LANDMARKS])
                faces.append(points * head.shape[1::-1] + (left - 0.5, top - 0.5))
    return np.reshape(faces, (-1, len(LANDMARKS), 2))
