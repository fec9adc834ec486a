"""What a new frame takes from the one that it was made from."""

import av


def copy_tags(like: av.VideoFrame, frame: av.VideoFrame) -> av.VideoFrame:
    frame.colorspace, frame.color_range = like.colorspace, like.color_range
    frame.color_primaries, frame.color_trc = like.color_primaries, like.color_trc
    frame.pts, frame.duration = like.pts, like.duration
    if like.time_base:
        frame.time_base = like.time_base
    return frame
