"""What the system says of its graphics cards and their drivers, read without starting any of them."""

import os
import platform
import sys
from collections.abc import Iterator
from contextlib import suppress
from itertools import count
from pathlib import Path

_ROOT = Path("/")
_DESCRIPTIONS = (
    "sys/class/drm/renderD*/device/vendor",
    "sys/class/drm/renderD*/device/device",
    "proc/driver/nvidia/version",
)
# Half of a Linux driver is libraries, which state no version. Replacing one changes the time of one of these.
_INSTALLED = ("etc/ld.so.cache", "usr/lib*/dri", "usr/lib/*/dri", "usr/lib/wsl/lib", "opt/amdgpu*/lib*")
_CHOOSING = ("CUDA_VISIBLE_DEVICES", "CUDA_DEVICE_ORDER", "LIBVA_DRIVER_NAME", "LIBVA_DRIVERS_PATH", "LD_LIBRARY_PATH")
_DISPLAY_ADAPTERS = r"SYSTEM\CurrentControlSet\Control\Class\{4d36e968-e325-11ce-bfc1-08002be10318}"


def cards_and_drivers() -> list[str]:
    """Return lines that change when a card or a driver does."""
    system = platform.uname()  # a Mac's drivers are part of its system, whose version names the chip too
    # Without repeats, since OpenCV adds its folder to the path again in each child process.
    chosen = [f"{name}={list(dict.fromkeys(os.environ.get(name, '').split(os.pathsep)))}" for name in _CHOOSING]
    return [system.system, system.release, system.version, system.machine, *chosen, *_adapters()]


if sys.platform == "win32":
    import winreg

    def _adapters() -> Iterator[str]:
        with suppress(OSError), winreg.OpenKey(winreg.HKEY_LOCAL_MACHINE, _DISPLAY_ADAPTERS) as adapters:
            for index in count():  # until there are no more, which is an OSError
                name = winreg.EnumKey(adapters, index)
                with suppress(OSError), winreg.OpenKey(adapters, name) as adapter:  # not every key is an adapter
                    yield from (str(winreg.QueryValueEx(adapter, key)[0]) for key in ("DriverDesc", "DriverVersion"))

else:

    def _adapters() -> Iterator[str]:
        for path in _matches(_DESCRIPTIONS):
            with suppress(OSError):
                yield path.read_text(errors="replace")
        for path in _matches(_INSTALLED):
            with suppress(OSError):
                yield f"{path} {path.stat().st_mtime_ns}"
        yield from map(str, _matches(("proc/driver/nvidia/gpus/*",)))

    def _matches(patterns: tuple[str, ...]) -> list[Path]:
        return sorted(path for pattern in patterns for path in _ROOT.glob(pattern))
