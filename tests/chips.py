"""Stand-ins for hardware encoders: software ones behind each real one's options, with the faults of its FFmpeg wrapper.

PYTEST_DONT_REWRITE, since tests import it as well as naming it in `pytest_plugins`.
"""

import errno
from fractions import Fraction
from typing import ClassVar

import av
import pytest

from streamcorrect.media.cuda_frames import in_memory, is_cuda, sample_format
from streamcorrect.media.encode import encoder_trial, form, hardware, trial_footage

_SOFTWARE = {"h264": "libx264", "hevc": "libx265", "av1": "libsvtav1"}
_TAGS = ("colorspace", "color_range", "color_primaries", "color_trc")


def refusal():
    return av.error.ArgumentError(errno.EINVAL, "Invalid argument")


class Chip:
    """It has as much of a codec context as we use. None of them writes the chroma siting."""

    suffix = ""
    formats = ("nv12", "p010le")
    profiles: ClassVar = {None: "main", "high": "high"}
    clock = None  # through which times pass
    coarser = 0  # steps by which its scale differs from x264's
    sw_format = sample_aspect_ratio = None
    is_open = False

    def __init__(self, codec):
        self.codec, self.formats_taken = codec, []

    def open(self):
        if self.pix_fmt not in self.formats:
            raise refusal()
        self._start(self.pix_fmt)

    def encode(self, frame):
        if frame is not None:
            self.formats_taken.append(frame.format.name)
            frame = self.taken(frame)
            levels = {"src_color_range": frame.color_range, "dst_color_range": frame.color_range}
            frame = frame.reformat(format=self._software.pix_fmt, **levels)
        packets = self._software.encode(frame)
        for packet in packets:
            packet.pts = packet.dts = self._through_clock(packet.pts)
        return packets

    def taken(self, frame):
        assert self.is_open and frame.format.name == self.pix_fmt and frame.time_base == self.time_base
        return frame

    def tags(self):
        return {name: getattr(self, name) for name in _TAGS}

    def quantisers(self):
        """A keyframe's, a P-frame's and a B-frame's."""
        raise NotImplementedError

    def _through_clock(self, pts):
        return round(round(pts * self.time_base / self.clock) * self.clock / self.time_base) if self.clock else pts

    def _start(self, pixel_format):
        software = self._software = av.CodecContext.create(_SOFTWARE[self.codec], "w")
        for name in ("width", "height", "framerate", "time_base"):
            setattr(software, name, getattr(self, name))
        for name, value in self.tags().items():
            setattr(software, name, value)
        if self.sample_aspect_ratio:
            software.sample_aspect_ratio = self.sample_aspect_ratio
        software.pix_fmt, software.thread_count = "yuv420p" if pixel_format == "nv12" else "yuv420p10le", 1
        software.options = self._software_options()
        software.open()
        self.is_open = True

    def _software_options(self):
        given = self.options
        if self.codec == "av1":
            return {"preset": "10", "crf": str(max(self.quantisers()[1] // 4, 1))}
        if "b" in given:  # it goes by the stated frame rate, and adds no filler
            rate, ratios = {name: given[name] for name in ("b", "maxrate", "bufsize")}, "force-cfr=1"
        else:
            key, between, b_frame = (min(max(each + self.coarser, 1), 51) for each in self.quantisers())
            rate = {"qp": str(between)}
            finer, coarser = 2 ** ((between - key) / 6), 2 ** ((b_frame - between) / 6)
            ratios = f"b-adapt=0:ipratio={finer:.2f}:pbratio={coarser:.2f}"
        options = rate | {"preset": "veryfast", "tune": "psnr", "bf": given["bf"], "g": given["g"], "forced-idr": "1"}
        if self.codec == "hevc":
            return options | {"x265-params": f"log-level=none:pools=1:open-gop=0:{ratios}"}
        no_delay = ":rc-lookahead=0:sync-lookahead=0" if given["bf"] == "0" else ""
        return options | {"profile": self.profiles[given.get("profile")], "x264-params": ratios + no_delay}


class Nvenc(Chip):
    suffix = "nvenc"

    def quantisers(self):
        assert self.options["rc"] == "constqp"
        return [int(self.options[f"init_qp{kind}"]) for kind in "IPB"]

    def taken(self, frame):
        """It opens for CUDA frames only with the first one's context, and is told one address for both planes."""
        if self.pix_fmt != "cuda":
            return super().taken(frame)
        luma, chroma = frame.planes
        assert is_cuda(frame) and chroma.buffer_ptr == luma.buffer_ptr + luma.line_size * frame.height
        if not self.is_open:
            self._start(sample_format(frame))
        return in_memory(frame)

    def __setattr__(self, name, value):
        super().__setattr__(name, av.VideoFormat(value) if name == "sw_format" else value)


class VideoToolbox(Chip):
    suffix = "videotoolbox"

    def quantisers(self):
        assert "+qscale" in self.options["flags"]
        quantiser = round((100 - int(self.options["global_quality"]) // 118) / 1.4)
        return quantiser - 3, quantiser, quantiser + 2

    def tags(self):
        """It has one name for BT.470BG's matrix and SMPTE 170M's."""
        return super().tags() | ({"colorspace": 6} if self.colorspace == 5 else {})


class QuickSync(Chip):
    suffix, clock = "qsv", Fraction(1, 90000)

    def quantisers(self):
        quantiser = int(self.options["global_quality"])
        return quantiser - 3, quantiser, quantiser + 2


class Amf(Chip):
    suffix = "amf"

    def quantisers(self):
        assert self.options["rc"] == "cqp" and self.options["bf"] == "0"
        return [int(self.options[f"qp_{kind}"]) for kind in "ipp"]


class MediaFoundation(Chip):
    suffix, clock, formats = "mf", Fraction(1, 10_000_000), ("nv12",)
    profiles: ClassVar = {None: "baseline", "100": "high"}

    def quantisers(self):
        assert self.options["rate_control"] == "quality" and self.options["bf"] == "0"
        return [round((100 - int(self.options["quality"])) / 1.6)] * 3

    def tags(self):
        """It is told none of them, and not the pixels' shape."""
        self.sample_aspect_ratio = None
        return {}


CHIPS = (Nvenc, VideoToolbox, QuickSync, Amf, MediaFoundation)


@pytest.fixture
def chips(monkeypatch):
    """Call it with the chips that the machine has. It returns the list of every session that is then begun."""
    new_encoder, sessions = form._new_encoder, []
    monkeypatch.setattr(hardware, "_LEAST_PIXELS", 0)
    monkeypatch.setattr(trial_footage, "SIZE", (160, 128))
    monkeypatch.setattr(trial_footage, "_DISCS", 300)
    monkeypatch.setattr(encoder_trial, "_FRAMES", 10)

    def install(*kinds):
        def new(name):
            if name in _SOFTWARE.values() or name in ("prores_ks", "dnxhd"):
                return new_encoder(name)
            codec, _, suffix = name.partition("_")
            if not (kind := next((kind for kind in kinds if kind.suffix == suffix), None)):
                raise refusal()
            sessions.append(kind(codec))
            return sessions[-1]

        monkeypatch.setattr(form, "_new_encoder", new)
        return sessions

    return install
