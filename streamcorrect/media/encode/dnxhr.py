"""DNxHR names its colour matrix in every frame, and FFmpeg's encoder always says Rec. 709."""

from streamcorrect.arrays import Size
from streamcorrect.errors import SettingsError
from streamcorrect.media.decode.timeline import Packet
from streamcorrect.media.picture import BT709, BT2020

_SMALLEST = (256, 120)
_COLOUR_BYTE, _IS_BT2020 = 0x2C, 0b010


def check_size(size: Size) -> None:
    if size[0] < _SMALLEST[0] or size[1] < _SMALLEST[1]:
        raise SettingsError("DNxHR needs at least {}x{} pixels, not {}x{}".format(*_SMALLEST, *size))


def colorspace_for(source: int) -> int:
    """DNxHR can state only Rec. 709 and Rec. 2020, so any other matrix is converted to Rec. 709."""
    return BT2020 if source == BT2020 else BT709


def name_colorspace(packet: Packet, colorspace: int) -> None:
    if colorspace == BT2020:
        content = bytearray(packet)
        content[_COLOUR_BYTE] |= _IS_BT2020
        packet.update(bytes(content))
