"""Editing XMP, so that it claims only what the output holds."""

import re
from collections.abc import Callable, Iterator
from fractions import Fraction
from xml.dom import minidom
from xml.parsers.expat import ExpatError

from streamcorrect.media.metadata.location import has_coordinates
from streamcorrect.media.metadata.tags import later

_RDF = "http://www.w3.org/1999/02/22-rdf-syntax-ns#"
_ADOBE = "http://ns.adobe.com/"
# Each property is its namespace followed by its name, and is matched by how it begins.
_NO_PLACE = (
    *(f"http://purl.org/dc/elements/1.1/{name}" for name in ("creator", "rights", "title")),
    *(f"{_ADOBE}xap/1.0/{name}" for name in ("rights/", "Rating", "CreateDate", "ModifyDate")),
    *(f"{_ADOBE}photoshop/1.0/{name}" for name in ("Credit", "DateCreated")),
)
_GAIN_MAP = (f"{_ADOBE}hdr-gain-map/1.0/", "http://ns.apple.com/HDRGainMap/", "http://ns.apple.com/pixeldatainfo/")
_DATES = (f"{_ADOBE}xap/1.0/CreateDate", f"{_ADOBE}exif/1.0/DateTime", f"{_ADOBE}photoshop/1.0/DateCreated")
_TIMED = tuple(f"{_ADOBE}xmp/1.0/DynamicMedia/{name}" for name in ("duration", "Tracks", "markers", "start", "alt"))
_PARTS = """<rdf:Description rdf:about="" xmlns:Container="http://ns.google.com/photos/1.0/container/"
 xmlns:Item="http://ns.google.com/photos/1.0/container/item/"><Container:Directory><rdf:Seq>
<rdf:li rdf:parseType="Resource"><Container:Item Item:Semantic="Primary" Item:Mime="image/jpeg"/></rdf:li>
<rdf:li rdf:parseType="Resource"><Container:Item Item:Semantic="GainMap" Item:Mime="image/jpeg" Item:Length="{length}"/>
</rdf:li></rdf:Seq></Container:Directory></rdf:Description>"""

Edit = Callable[[str, str], str | None]  # from a property and its text to its new text, or None to remove it


def edited(xmp: bytes, edit: Edit) -> bytes:
    """Apply `edit` to each property. Returns the same bytes if nothing changes, and none if they are not XMP."""
    try:
        document = minidom.parseString(xmp.strip(b"\0 \r\n"))
    except (ExpatError, ValueError, LookupError):
        return b""
    changed, descriptions = False, list(_descriptions(document))
    if not descriptions:
        return b""
    for description in descriptions:
        attributes = [node for node in description.attributes.values() if node.prefix not in ("xmlns", "rdf", None)]
        for attribute in attributes:
            text = edit(f"{attribute.namespaceURI}{attribute.localName}", attribute.value)
            changed |= text != attribute.value
            if text is None:
                description.removeAttributeNode(attribute)
            else:
                attribute.value = text
        for element in _elements(description):
            before = _text(element)
            text = edit(f"{element.namespaceURI}{element.localName}", before)
            changed |= text != before
            if text is None:
                description.removeChild(element)
            elif text != before:
                element.childNodes[:] = [document.createTextNode(text)]
    return "".join(node.toxml() for node in document.childNodes).encode() if changed else xmp


def without(xmp: bytes, unwanted: tuple[str, ...]) -> bytes:
    return edited(xmp, lambda name, text: None if name.startswith(unwanted) else text)


def without_place(xmp: bytes) -> bytes:
    """Keep only the credit, dates, rating and gain map, which are known not to give a place."""

    def harmless(name: str, text: str) -> str | None:
        return (
            text if name.startswith(_GAIN_MAP) or (name.startswith(_NO_PLACE) and not has_coordinates(text)) else None
        )

    return edited(re.sub(rb"<!--.*?-->", b"", xmp, flags=re.DOTALL), harmless)


def recut(xmp: bytes, skipped: Fraction) -> bytes:
    """Move the dates on, and leave out the length and markers, for a clip that is trimmed or joined."""
    return edited(without(xmp, _TIMED), lambda name, text: later(text, skipped) if name.startswith(_DATES) else text)


def with_gain_map_listed(xmp: bytes, length: int) -> bytes:
    """Android finds an Ultra HDR photo's gain map by this list of the file's parts."""
    end = xmp.rfind(b"</rdf:RDF>")
    return xmp if end < 0 else xmp[:end] + _PARTS.format(length=length).encode() + xmp[end:]


def _descriptions(document: minidom.Document) -> Iterator[minidom.Element]:
    for root in document.getElementsByTagNameNS(_RDF, "RDF"):
        yield from _elements(root)


def _elements(parent: minidom.Element) -> list[minidom.Element]:
    return [node for node in parent.childNodes if isinstance(node, minidom.Element)]


def _text(element: minidom.Element) -> str:
    own = "".join(node.data for node in element.childNodes if isinstance(node, minidom.Text))
    fields = [f" {node.value}" for node in element.attributes.values() if node.prefix not in ("xmlns", "xml", "rdf")]
    return own + "".join(fields) + " ".join(map(_text, _elements(element)))
