"""NVIDIA's decoder, in the context that our kernels use."""

from contextlib import AbstractContextManager, nullcontext

from av.codec.hwaccel import HWAccel

from streamcorrect.cuda.driver import gpu


def nvdec(keeps_frames: bool = False) -> HWAccel:
    """Its frames come down to the CPU's memory unless it `keeps_frames`. With no GPU this raises `CudaError`."""
    is_primary = gpu().has_ffmpegs_flags
    options: dict[str, object] = {"primary_ctx": str(int(is_primary)), "current_ctx": str(int(not is_primary))}
    return HWAccel("cuda", allow_software_fallback=True, options=options, is_hw_owned=keeps_frames)


def is_nvdec(decoder: HWAccel | None) -> bool:
    """PyAV does not say what kind a device is, but no other kind has these options."""
    return decoder is not None and "primary_ctx" in decoder.options


def context_for(decoder: HWAccel | None) -> AbstractContextManager[None]:
    """Open a decoder within this block, since FFmpeg may have been told to take the current context."""
    return gpu().current() if is_nvdec(decoder) else nullcontext()
