"""What is read beside the pictures and passed on to the output."""

from collections import deque
from dataclasses import dataclass, field
from fractions import Fraction

from streamcorrect.media.decode.timeline import Packet
from streamcorrect.media.metadata.marks import Mark
from streamcorrect.media.metadata.nal import Message


@dataclass
class Passthrough:
    """The data of a clip and of any clips joined to it. Times are in seconds on the output's clock."""

    packets: deque[Packet] = field(default_factory=deque)  # of the other tracks, until the writer takes them
    messages: dict[int | None, list[Message]] = field(default_factory=dict)  # by frame pts, until likewise taken
    side_data: set[str] = field(default_factory=set)  # every kind that any frame has had
    marks: list[Mark] = field(default_factory=list)
    seams: list[Fraction] = field(default_factory=list)  # where the clock restarted, or the next file began
    ends: dict[int, Fraction] = field(default_factory=dict)  # by track index
    has_separate_alpha: bool = False  # which WebM keeps beside each frame, and the decoder ignores
    frames: int = 0
    last_duration: Fraction = Fraction(0)  # of the last frame; not every container can store it
