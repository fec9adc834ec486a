"""Small generated files, and what can be read back from them."""

import struct
import subprocess
from fractions import Fraction

import av
import cv2
import numpy as np

from streamcorrect.media.metadata.nal import Framing
from tests.waiting import program

SIZE = (160, 90)
LENS_ONLY = {"lens": "fisheye:120", "people": "off"}
LENS_FLAGS = ("--lens", "fisheye:120", "--people", "off")


def pattern(index=0, size=SIZE):
    """Smooth colours that drift from frame to frame."""
    x, y = np.meshgrid(*(np.linspace(0, 9, side) for side in size))
    waves = [np.sin(x + index / 9), np.cos(y * 0.7 + x * 0.3), np.sin(y - x * 0.5 + index / 20)]
    return (128 + 70 * np.dstack(waves)).astype(np.uint8)


def write_clip(
    path,
    frames=None,
    *,
    count=12,
    size=SIZE,
    rate=30,
    times=None,
    time_base=None,
    codec="libx264",
    pix_fmt="yuv420p",
    options=None,
    audio=None,
    context=None,
    matrix=None,
    tags=None,
    video_tags=None,
    telemetry=None,
):
    frames = list(frames or (pattern(index, size) for index in range(len(times or range(count)))))
    time_base, quiet = time_base or 1 / Fraction(rate), {"x265-params": "log-level=none"} if codec == "libx265" else {}
    quick = {"crf": "12", "preset": "ultrafast"} if codec in ("libx264", "libx265") else {}
    options = quick | quiet | (options or {})
    with av.open(str(path), "w") as container:
        if container.format.name in ("mp4", "mov"):
            container.container_options["movie_timescale"] = "30000"
        container.metadata.update(tags or {})
        video = container.add_stream(codec, Fraction(rate), options, pix_fmt=pix_fmt, time_base=time_base)
        video.codec_context.height, video.codec_context.width = frames[0].shape[:2]
        video.metadata.update(video_tags or {})
        for name, value in (context or {}).items():
            setattr(video.codec_context, name, value)
        if matrix:
            video.set_display_matrix([value << 16 for value in (*matrix[:2], 0, *matrix[2:], 0, 0, 0, 1 << 14)])
        sound = container.add_stream(audio, 48000, layout="mono") if audio else None
        if telemetry:
            data = container.add_data_stream("bin_data")
            data.metadata["handler_name"], data.time_base = "GoPro MET", Fraction(1, 1000)
            packet = av.Packet(telemetry)
            packet.stream, packet.time_base, packet.pts, packet.dts, packet.duration = data, data.time_base, 0, 0, 400
            container.mux(packet)
        for time, picture in zip(times or range(len(frames)), frames, strict=True):
            frame = av.VideoFrame.from_ndarray(picture, "rgb24")
            frame = frame.reformat(format=pix_fmt, dst_color_range=(context or {}).get("color_range", 1))
            frame.pts, frame.time_base = time, time_base
            container.mux(video.encode(frame))
        container.mux(video.encode())
        if sound:
            tone = np.sin(np.arange(round((time + 1) * time_base * 48000)) * 0.06, dtype=np.float32)[None] / 2
            samples = av.AudioFrame.from_ndarray(tone, "flt", "mono")
            samples.sample_rate, samples.pts = 48000, 0
            container.mux(sound.encode(samples) + sound.encode())
    return path


def frames_of(path):
    with av.open(str(path)) as container:
        return list(container.decode(video=0))


def times_of(path):
    return [frame.pts * frame.time_base for frame in frames_of(path)]


def packets_of(path, kind):
    """The time and content of each packet in the first track of a kind."""
    with av.open(str(path)) as container:
        stream = getattr(container.streams, kind)[0]
        return [(packet.pts * packet.time_base, bytes(packet)) for packet in container.demux(stream) if packet.size]


def rgb(frame):
    return frame.to_ndarray(format="rgb24")


def difference(first, second):
    return float(cv2.absdiff(np.ascontiguousarray(first), np.ascontiguousarray(second)).mean())


def record(key, value):
    """One GPMF record: text, floats, or a list of records."""
    if isinstance(value, list):
        kind, size, body = 0, 1, b"".join(value)
    elif isinstance(value, str):
        kind, size, body = ord("c"), 1, value.encode()
    else:
        kind, size, body = ord("f"), 4, struct.pack(f">{len(value)}f", *value)
    return struct.pack(">4sBBH", key.encode(), kind, size, len(body) // size) + body + bytes(-len(body) % 4)


def box(kind, body):
    return struct.pack(">I4s", 8 + len(body), kind) + body


def tag_as_gopro(path, **records):
    """Add a GoPro's description to an MP4 whose moov box comes last."""
    return add_boxes(path, box(b"GPMF", record("DEVC", [record(key, value) for key, value in records.items()])))


def ffmpeg(*line):
    """Run FFmpeg, and return the last argument, its output. A text is split into words, and a path is not."""
    words = [word for part in line for word in (part.split() if isinstance(part, str) else [str(part)])]
    subprocess.run([program("ffmpeg"), "-nostdin", "-v", "error", "-y", *words], check=True)
    return line[-1]


def add_boxes(path, user_data=b"", after=b""):
    """Add to an MP4 whose moov box comes last."""
    content = path.read_bytes()
    start = content.rindex(b"moov") - 4
    path.write_bytes(content[:start] + box(b"moov", content[start + 8 :] + box(b"udta", user_data)) + after)
    return path


def with_sei(path, message):
    """The same H.264 file, with a message in each frame."""
    with av.open(str(path)) as source, av.open(str(output := path.with_stem("sei")), "w") as copy:
        framing = Framing.of("h264", source.streams.video[0].codec_context.extradata)
        track = copy.add_stream_from_template(source.streams.video[0])
        for number, packet in enumerate(packet for packet in source.demux() if packet.size):
            longer = av.Packet(framing.with_messages(bytes(packet), [message(number)]))
            longer.stream, longer.time_base, longer.pts, longer.dts = track, packet.time_base, packet.pts, packet.dts
            longer.is_keyframe = packet.is_keyframe
            copy.mux(longer)
    return output


def xmp_packet(properties):
    namespaces = 'xmlns:dc="http://purl.org/dc/elements/1.1/" xmlns:hdrgm="http://ns.adobe.com/hdr-gain-map/1.0/"'
    return f"""<x:xmpmeta xmlns:x="adobe:ns:meta/"><rdf:RDF xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#">
<rdf:Description {namespaces}>{properties}</rdf:Description></rdf:RDF></x:xmpmeta>""".encode()
