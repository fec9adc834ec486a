"""Which of a clip's tags stay true of its corrected copy."""

import re
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from fractions import Fraction

from av.container import InputContainer

from streamcorrect.media.decode.opening import kind_of
from streamcorrect.media.decode.timeline import origin_of

# These describe the old bitstream, or would make another program apply the lens a second time.
_STALE = re.compile(
    r"encoder|encoder_options|major_brand|minor_version|compatible_brands|vendor_id|firmware|itunsmpb"
    r"|(duration|bps|number_of_\w+|_statistics_\w+)(-\w+)?|alpha_mode|stereo_mode|rotate"  # Matroska's
    r"|has(keyframes|video|audio|metadata|cuepoints)|canseektoend|(data|video|audio)size|last[kt]\w+"  # FLV's
    r"|wmfsdk\w+|isvbr|deviceconformancetemplate|\w*uid|\w*umid|operational_pattern_ul|\w*version_num",  # ASF, MXF
    re.IGNORECASE,
)
_MOMENT = re.compile(r"(\d{4}-\d\d-\d\d)([T ])(\d\d:\d\d:\d\d)(\.\d+)?(.*)")
_DATE_TAG = re.compile(r"date|creation_?time", re.IGNORECASE)


def source_tags(container: InputContainer) -> dict[str, str]:
    tags = true_of_a_copy(container.metadata)
    if kind_of(container) == "dhav":  # its clock is the recorder's calendar
        with suppress(ValueError, OverflowError, OSError):
            tags["creation_time"] = f"{datetime.fromtimestamp(float(origin_of(container)), UTC):%Y-%m-%dT%H:%M:%S}"
    return tags


def true_of_a_copy(tags: dict[str, str]) -> dict[str, str]:
    """Leave out the stale tags, and those that FFmpeg repeats with a language, such as title-eng."""
    return {
        key: value
        for key, value in tags.items()
        if value and not _is_stale(key, value) and not (key[-4:-3] == "-" and tags.get(key[:-4]) == value)
    }


def _is_stale(key: str, value: str) -> bool:
    """FFmpeg signs an AVI as its software, and gives 1970 for a date that was never set."""
    return bool(_STALE.fullmatch(key)) or value.startswith(("Lavf", "1970-01-01T00:00:00"))


def with_dates_advanced(tags: dict[str, str], seconds: Fraction) -> dict[str, str]:
    return {key: later(value, seconds) if _DATE_TAG.search(key) else value for key, value in tags.items()}


def later(moment: str, seconds: Fraction) -> str:
    """Advance a date and time, keeping its spelling. Any other text is returned as it is."""
    if seconds and (found := _MOMENT.fullmatch(moment)):
        day, separator, clock, fraction, zone = found.groups("")
        with suppress(ValueError, OverflowError):
            time = datetime.fromisoformat(f"{day}T{clock}{fraction}") + timedelta(seconds=float(seconds))
            return time.isoformat(separator, "seconds") + f".{time:%f}"[: len(fraction)] + zone
    return moment


def recorded_at(tags: dict[str, str]) -> datetime | None:
    with suppress(KeyError, ValueError):
        time = datetime.fromisoformat(tags["creation_time"])
        return time if time.tzinfo else time.replace(tzinfo=UTC)
    return None
