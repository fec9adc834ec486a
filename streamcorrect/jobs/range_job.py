"""Corrects one keyframe range of a clip into a piece. This may run in another process, or on another machine."""

import hashlib
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import BinaryIO

import av
import numpy as np

from streamcorrect.jobs.rendering import meshed, rendered
from streamcorrect.media.colour.grading import Grader
from streamcorrect.media.decode.ranges import IrregularError, KeyframeRange, frames_of_range, open_range
from streamcorrect.media.decode.reader import Clip
from streamcorrect.media.encode.hardware import decoder_for
from streamcorrect.media.encode.pieces import Piece, encode_piece
from streamcorrect.media.encode.video_track import Target, form_of
from streamcorrect.pipeline.devices import device_for, keeping_frames
from streamcorrect.plan.compose import ViewKept
from streamcorrect.plan.planned import Plan
from streamcorrect.threads import cores
from streamcorrect.workers import stop_if_abandoned


def look_of(clip: Clip, target: Target) -> tuple[object, ...]:
    """Return what must be the same at the start of every range, for them to make one track."""
    return clip.size, clip.first.format.name, clip.orientation, clip.pixel_aspect, form_of(clip, target)


@dataclass(frozen=True)
class RangeJob:
    span: KeyframeRange
    plan: Plan
    file_start: float  # the plan's time at the start of the range's file
    target: Target
    look: tuple[object, ...]
    decodes_on_hardware: bool
    tally: Path  # gets a byte for each frame that is done; the piece goes beside it
    sharing: float = 1  # how many ranges share the machine's cores

    def __call__(self) -> Piece:
        file = self.tally.with_name(f"{self.tally.stem}-{self._digest()}.piece")
        with self.tally.open("wb", buffering=0) as tally:
            if piece := Piece.finished(file):
                tally.write(bytes(len(piece.times)))
            else:
                (piece := self._encoded(file, tally)).save()
        return piece

    def _digest(self) -> str:
        """Hash what decides the piece besides the files and settings, which its folder stands for."""
        digest = hashlib.sha256(repr((self.span.keyframe, self.span.following, self.target.encoding)).encode())
        for time in self.file_start + np.arange(self.span.start, self.span.end):
            digest.update(self.plan.mesh(time).round(2).tobytes())
        return digest.hexdigest()[:16]

    def _encoded(self, file: Path, tally: BinaryIO) -> Piece:
        plan, path, threads = self.plan, self.span.path, max(1, int(cores() / self.sharing))
        device, view_kept = device_for(plan.settings.device), ViewKept(plan.lens.main)
        target = replace(self.target, encoding=replace(self.target.encoding, threads=threads))
        decoder = keeping_frames(decoder_for(path), path, plan.settings) if self.decodes_on_hardware else None
        grader = Grader(plan.settings.lut) if plan.settings.lut else None
        with open_range(self.span, threads, decoder, grader) as clip:
            if look_of(clip, target) != self.look:
                raise IrregularError("its picture changes part of the way in")
            pairs = meshed(clip, frames_of_range(clip), plan, {path: self.file_start})

            def frames() -> Iterator[av.VideoFrame]:
                for frame, mesh in corrected:
                    stop_if_abandoned()
                    view_kept.add(mesh)
                    tally.write(b".")
                    yield frame

            with rendered(pairs, plan.layout, device, target, threads) as corrected:
                times = encode_piece(file, clip, target, frames())
            return Piece(file, file.stat().st_size, times, sorted(clip.passthrough.side_data), view_kept.share)
