"""Telling graphics from camera footage. Titles, charts, slides and screens have no lens to undo."""

import cv2
import numpy as np

from streamcorrect.arrays import Array
from streamcorrect.lens.cues import stem_thumbnail
from streamcorrect.lens.footage import Footage
from streamcorrect.media.picture import Picture
from streamcorrect.networks.student import Student

_SAMPLES = 400  # along the longer side, at least
_BLANK_RANGE = 12  # grey levels
_FLAT_SHARE = 0.5  # of the frame
_SEAM_LENGTH, _SEAM_SHARE = 0.6, 0.65  # of the frame's side; and of that length, how much must be a sharp step
_BAR_BLACK = 20  # of 255, with limited range's black at 16
_BORDER = 0.03  # of the frame's side


def is_graphics(picture: Picture, footage: Footage) -> bool:
    """The network runs only where a quick test leaves doubt. A frame of one colour is not graphics."""
    return may_be_graphics(picture) and Student(footage.weights).cues(stem_thumbnail(picture, footage)).is_graphics


def may_be_graphics(picture: Picture) -> bool:
    """Graphics have large areas with no noise, or else pictures that meet along a row or a column."""
    grey = _subsampled(picture)
    if min(grey.shape) < 32 or is_blank(grey):
        return False
    grey = _inside_bars(grey)
    return _flat_share(grey) > _FLAT_SHARE or max(_seam_share(grey), _seam_share(cv2.transpose(grey))) > _SEAM_SHARE


def is_blank(grey: Array) -> bool:
    return bool(np.ptp(grey) < _BLANK_RANGE)


def _subsampled(picture: Picture) -> Array:
    """Without averaging, which would smooth a camera's noise away."""
    plane = picture.planes[1 if len(picture.planes) > 2 and picture.planes[1].black == 0 else 0]  # green, or luma
    step = max(1, max(picture.size) // _SAMPLES)
    return cv2.convertScaleAbs(np.ascontiguousarray(plane.samples[::step, ::step]), alpha=255 / picture.peak)


def _inside_bars(grey: Array) -> Array:
    """A letterbox or a pillarbox is no sign of graphics."""
    left, top, width, height = cv2.boundingRect((grey > _BAR_BLACK).view(np.uint8))
    shares = sorted([width / grey.shape[1], height / grey.shape[0]])
    return grey[top : top + height, left : left + width] if shares[0] > 0.3 and shares[1] == 1 else grey


def _flat_share(grey: Array) -> float:
    """Of samples whose neighbourhood is one colour, or an even gradient."""
    curvature = cv2.dilate(cv2.convertScaleAbs(cv2.Laplacian(grey, cv2.CV_16S)), np.ones((3, 3), np.uint8))
    return np.count_nonzero(curvature <= 2) / grey.size


def _seam_share(grey: Array) -> float:
    """How much of the best stretch of any row is a step, and a far greater one than in the next row."""
    steps = cv2.absdiff(grey[1:], grey[:-1])
    beside = cv2.min(steps[:-2], steps[2:])
    is_step = cv2.compare(steps[1:-1], cv2.convertScaleAbs(beside, alpha=4, beta=4), cv2.CMP_GT)
    margin = int(_BORDER * len(grey))
    stretch = (int(_SEAM_LENGTH * grey.shape[1]), 1)
    return float(cv2.blur(is_step[margin : len(is_step) - margin], stretch, borderType=cv2.BORDER_CONSTANT).max() / 255)
