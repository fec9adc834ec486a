"""FFmpeg's filters, for frames that are interlaced, turned, or not the shape of the rest."""

from collections.abc import Iterable, Iterator
from fractions import Fraction
from itertools import chain, groupby

import av
import av.filter

from streamcorrect.arrays import Size
from streamcorrect.media.cuda_frames import in_memory, sample_format
from streamcorrect.media.orientation import Orientation
from streamcorrect.media.picture import blank_frame, from_frame, to_planar
from streamcorrect.media.rationals import fraction_of

Step = tuple[str, str | dict[str, str] | None]  # a filter's name and arguments; those in a dict are never parsed
_SAME_SHAPE = 0.02


def pulled(graph: av.filter.Graph) -> Iterator[av.VideoFrame | av.AudioFrame]:
    """Yield the frames that the graph has ready."""
    try:
        while True:
            yield graph.pull()
    except (av.BlockingIOError, av.EOFError):
        return


def deinterlaced(frames: Iterable[av.VideoFrame], time_base: Fraction) -> Iterator[av.VideoFrame]:
    """Yield a frame for each field, since warping would mix two fields. Progressive frames pass as they are."""
    for _, alike in groupby(frames, _form):
        for frame in alike:
            if not frame.interlaced_frame:
                yield frame
                continue
            mode = "send_field" if frame.duration > 1 else "send_frame"  # the clock may have no tick between frames
            steps: list[Step] = [("bwdif", f"mode={mode}:deint=interlaced"), ("settb", str(time_base))]
            graph = graph_of(frame := to_planar(frame), time_base, steps)
            for later in chain([frame], map(to_planar, alike), [None]):
                graph.vpush(later)
                yield from (field for field in pulled(graph) if isinstance(field, av.VideoFrame))


def at_rate(frames: Iterable[av.VideoFrame], time_base: Fraction, rate: Fraction) -> Iterator[av.VideoFrame]:
    """Drop or repeat frames so that there are `rate` a second. Their new time base is one frame."""
    for _, alike in groupby(map(in_memory, frames), _form):
        graph = None
        for frame in chain(alike, [None]):
            if frame is not None and graph is None:
                graph = graph_of(frame, time_base, [("fps", f"fps={rate}:round=up:eof_action=pass")])
            assert graph
            graph.vpush(frame)
            for kept in pulled(graph):
                assert isinstance(kept, av.VideoFrame)
                kept.time_base, kept.duration = 1 / rate, 1
                yield kept


def fitted(frame: av.VideoFrame, like: av.VideoFrame, widening: Fraction) -> av.VideoFrame:
    """Convert the frame to another's size and format, with black bars if its shape differs.

    `widening` is its pixel aspect divided by the other's."""
    frame = to_planar(frame)
    if _form(frame) == _form(like) and widening == 1:
        return frame
    size = _fitted_size(float(frame.width * widening / frame.height), (like.width, like.height))
    scaled = frame.reformat(*size, like.format.name, dst_color_range=like.color_range, interpolation="BICUBIC")
    if _form(scaled) == _form(like):
        return scaled
    canvas = blank_frame(scaled, (like.width, like.height))
    picture = from_frame(canvas)
    window = picture.part((like.width - size[0]) // 8 * 4, (like.height - size[1]) // 4 * 2, size)
    for whole, part, content in zip(picture.planes, window.planes, from_frame(scaled).planes, strict=True):
        whole.samples[:] = whole.black
        part.samples[:] = content.samples
    return canvas


class Turner:
    """Turns frames upright, in the CPU's memory."""

    def __init__(self) -> None:
        self._graph: tuple[object, av.filter.Graph] | None = None

    def __call__(self, frame: av.VideoFrame, turn: Orientation) -> av.VideoFrame:
        names = [name for name, wanted in zip(("transpose", "hflip", "vflip"), turn.steps, strict=True) if wanted]
        if not names:
            return frame
        frame = in_memory(frame)
        key = (_form(frame), turn)
        if not self._graph or self._graph[0] != key:
            # vflip only turns a plane's stride round; copying makes its rows run forward again.
            steps: list[Step] = [(name, None) for name in (*names, "copy")]
            self._graph = key, graph_of(frame, fraction_of(frame.time_base or Fraction(1, 90000)), steps)
        self._graph[1].vpush(frame)
        return self._graph[1].vpull()


def _form(frame: av.VideoFrame) -> tuple[int, int, str]:
    return frame.width, frame.height, sample_format(frame)


def _fitted_size(aspect: float, room: Size) -> Size:
    wider = aspect * room[1] / room[0]
    if abs(wider - 1) < _SAME_SHAPE:
        return room
    return max(2, int(room[0] * min(wider, 1)) // 2 * 2), max(2, int(room[1] / max(wider, 1)) // 2 * 2)


def graph_of(like: av.VideoFrame, time_base: Fraction, steps: list[Step]) -> av.filter.Graph:
    graph = av.filter.Graph()
    form = "video_size={}x{}:pix_fmt={}".format(*_form(like))
    colour = f"colorspace={int(like.colorspace)}:range={int(like.color_range)}"
    source = graph.add("buffer", f"{form}:{colour}:time_base={time_base}")
    nodes = [graph.add(name, **given) if isinstance(given, dict) else graph.add(name, given) for name, given in steps]
    graph.link_nodes(source, *nodes, graph.add("buffersink")).configure()
    return graph
