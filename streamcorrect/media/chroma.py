"""Where a decoded frame's chroma samples sit."""

import re
import threading
from typing import cast, get_args

import av
import av.filter
import av.logging

from streamcorrect.media.picture import ChromaSiting

_SITINGS: dict[int, ChromaSiting] = dict(enumerate(get_args(ChromaSiting), 1))  # as FFmpeg numbers them

_log_level_lock = threading.Lock()


def chroma_siting(frame: av.VideoFrame) -> ChromaSiting:
    """A frame that does not state it is sited left, as in H.264."""
    if hasattr(frame, "chroma_location"):
        return _SITINGS.get(frame.chroma_location, "left")
    return _logged_siting(frame)


def _logged_siting(frame: av.VideoFrame) -> ChromaSiting:
    """PyAV 18 has no attribute for it, but FFmpeg's `showinfo` filter prints it.

    This is for that version alone: PyAV 19.2 can crash if FFmpeg's log is on while several threads use it."""
    graph = av.filter.Graph()
    source = graph.add("buffer", f"video_size={frame.width}x{frame.height}:pix_fmt={frame.format.name}:time_base=1/1")
    graph.link_nodes(source, graph.add("showinfo", "checksum=0"), graph.add("buffersink")).configure()
    with _log_level_lock, av.logging.Capture(local=False) as lines:
        level = av.logging.get_level()
        av.logging.set_level(av.logging.INFO)
        try:
            graph.vpush(frame)
            graph.vpull()
        finally:
            av.logging.set_level(level)
    found = re.search(r" cl:(\w+)", "".join(line[2] for line in lines))
    return cast(ChromaSiting, found[1]) if found and found[1] in get_args(ChromaSiting) else "left"
