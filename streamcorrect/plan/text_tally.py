"""Burnt-in text recurs in one place. A sign that the camera passes does not."""

from dataclasses import dataclass, replace

import numpy as np

from streamcorrect.arrays import Units

_MOST_PLACES = 16
_FEWEST_SIGHTINGS = 2
_LEAST_SHARE = 0.25  # of the observations; white text is missed while the scene behind it is white
_SAME_ROW = 0.4  # of a box's height, by which its top and bottom may differ between sightings


@dataclass(frozen=True, eq=False)
class _Place:
    box: Units  # the top left and bottom right corners
    sightings: int

    def overlaps(self, other: "_Place") -> bool:
        (left, top), (right, bottom) = self.box
        in_one_row = np.abs(self.box[:, 1] - other.box[:, 1]).max() <= _SAME_ROW * (bottom - top)
        return bool(in_one_row and left < other.box[1, 0] and other.box[0, 0] < right)


@dataclass(frozen=True, eq=False)
class TextTally:
    """How often text was found at each of a few places in the upright frame."""

    _places: tuple[_Place, ...] = ()
    _observations: int = 0

    @property
    def recurring(self) -> Units:
        """The corners (n, 2, 2) of the boxes that are taken to be burnt in."""
        enough = max(_FEWEST_SIGHTINGS, _LEAST_SHARE * self._observations)
        return np.reshape([place.box for place in self._places if place.sightings >= enough], (-1, 2, 2))

    def plus(self, boxes: Units | None) -> "TextTally":
        """`boxes` are one observation's, or None if it did not look for text."""
        return self if boxes is None else self.merged(TextTally(tuple(_Place(box, 1) for box in boxes), 1))

    def trusting(self) -> "TextTally":
        """With one sighting counted as enough, until later observations outvote it."""
        places = (replace(place, sightings=max(place.sightings, _FEWEST_SIGHTINGS)) for place in self._places)
        return replace(self, _places=tuple(places))

    def merged(self, other: "TextTally") -> "TextTally":
        places = list(self._places)
        for new in other._places:
            same = [place for place in places if place.overlaps(new)]
            corners = np.concatenate([place.box for place in (new, *same)])
            # Pieces of one line were seen in the same observations, so their sightings do not add up.
            sightings = new.sightings + max((place.sightings for place in same), default=0)
            joined = _Place(np.array([corners.min(axis=0), corners.max(axis=0)]), sightings)
            places = [joined, *(place for place in places if place not in same)]
        places.sort(key=lambda place: -place.sightings)
        return TextTally(tuple(places[:_MOST_PLACES]), self._observations + other._observations)
