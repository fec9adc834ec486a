"""Frames as a viewer should see them, for outputs that cannot carry a rotation or a pixel aspect."""

from fractions import Fraction

import av
import av.filter

from streamcorrect.media.orientation import Orientation
from streamcorrect.media.picture import to_planar


class Uprighter:
    def __init__(self, pixel_aspect: Fraction) -> None:
        self._pixel_aspect = pixel_aspect
        self._graph: tuple[object, av.filter.Graph] | None = None

    def __call__(self, frame: av.VideoFrame) -> av.VideoFrame:
        turn, frame = Orientation.from_rotation(frame.rotation), to_planar(frame)
        if self._pixel_aspect != 1:
            frame = frame.reformat(width=2 * round(frame.width * self._pixel_aspect / 2), interpolation="BICUBIC")
        steps = [name for name, wanted in zip(("transpose", "hflip", "vflip"), turn.steps, strict=True) if wanted]
        if not steps:
            return frame
        key = (frame.width, frame.height, frame.format.name, turn)
        if not self._graph or self._graph[0] != key:
            graph = av.filter.Graph()
            colour = f"colorspace={int(frame.colorspace)}:range={int(frame.color_range)}"
            source = graph.add("buffer", f"video_size={key[0]}x{key[1]}:pix_fmt={key[2]}:time_base=1/90000:{colour}")
            # vflip only turns a plane's stride round; copying makes its rows run forward again.
            graph.link_nodes(source, *map(graph.add, [*steps, "copy", "buffersink"])).configure()
            self._graph = key, graph
        self._graph[1].vpush(frame)
        return self._graph[1].vpull()
