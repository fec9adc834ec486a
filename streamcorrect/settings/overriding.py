"""Laying one set of settings over another: flags over a file, or a range over the rest."""

from collections.abc import Mapping
from typing import Any

from streamcorrect.settings.camera import OTHER_SPELLINGS, POINTING, STABILISER_TUNING
from streamcorrect.settings.values import keyword


def respelt(values: Mapping[str, Any]) -> dict[str, Any]:
    usual = {other: name for name, other in OTHER_SPELLINGS.items()}
    return {usual.get(name, name): value for name, value in values.items()}


def displaced(values: Mapping[str, Any], overrides: Mapping[str, Any]) -> set[str]:
    """Return the names of the settings that the overrides replace, or leave no use for."""
    new, names = {name: keyword(value) for name, value in overrides.items()}, set(overrides)
    if new.get("frame", "crop") != "crop":
        names |= set(POINTING)
    if new.get("stabilise") == "off":
        names |= set(STABILISER_TUNING)
    if new.get("stabilise") == "locked" or new.get("follow") is False:
        names |= {"follow", "follow_at"}
    now = {"stabilise": "off", "horizon": False, **values, **new}
    if {"stabilise", "horizon"} & set(new) and keyword(now["stabilise"]) == "off" and not now["horizon"]:
        names.add("gyro")
    if {"crf", "bitrate"} & set(new):
        names |= {"crf", "bitrate"}
    return names


def overridden(values: Mapping[str, Any], overrides: Mapping[str, Any]) -> dict[str, Any]:
    """Return the values with the overrides in place, and without whatever those would contradict."""
    values, overrides = respelt(values), respelt(overrides)
    names = displaced(values, overrides)
    return {name: value for name, value in values.items() if name not in names} | overrides
