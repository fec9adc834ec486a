"""Files that hide a place, come from two cameras at once, or are damaged in a way that misleads."""

import io
import struct
import wave
from fractions import Fraction

import av
import numpy as np
import pillow_heif
import pytest
from PIL import Image, PngImagePlugin

from streamcorrect import correct
from streamcorrect.jobs.joining import following, joined
from streamcorrect.media.metadata import riff, xmp
from streamcorrect.media.metadata.boxes import Box
from streamcorrect.media.metadata.location import has_coordinates
from streamcorrect.media.photos.stills import read_still
from tests.clips import LENS_FLAGS, LENS_ONLY, box, ffmpeg, frames_of, pattern, times_of, write_clip, xmp_packet

PLACE = "48.8577, 2.2950"


@pytest.mark.parametrize(
    "text",
    [PLACE, "48,8577 2,2950", "at 48.86, 2.29", "N48 51.462 E002 17.700", "48 51 27 N 2 17 42 E", "8FW4V75V+8Q"],
)
def test_coordinates_as_people_write_them(text):
    assert has_coordinates(text)


@pytest.mark.parametrize("text", ["Ann Smith, 2024", "HD7.01.01.90.00", "S01 E02", "v1.10, 2.20.3", "24-70mm f/2.8"])
def test_credits_and_versions_are_not_coordinates(text):
    assert not has_coordinates(text)


def test_a_sound_sidecar_keeps_its_sound_and_timecode_but_no_place(clip):
    sound, timing = bytes(range(200)), b"2024-05-0112:00:00" + struct.pack("<Q", 12345)
    parts = {
        b"bext": PLACE.encode().ljust(320, b"\0") + timing + bytes(256) + PLACE.encode(),
        b"fmt ": struct.pack("<HHIIHH", 1, 1, 8000, 16000, 2, 16),
        b"data": sound,
        b"iXML": f"<LOCATION_GPS>{PLACE}</LOCATION_GPS>".encode(),
    }
    content = riff.chunk(b"RIFF", b"WAVE" + b"".join(riff.chunk(*part) for part in parts.items()))
    clip.with_suffix(".WAV").write_bytes(content)
    copy = correct(clip, strip_location=True, **LENS_ONLY).output.with_suffix(".WAV")
    with wave.open(str(copy)) as reader:
        assert (reader.getframerate(), reader.readframes(999)) == (8000, sound)
    assert PLACE.encode() not in copy.read_bytes() and timing in copy.read_bytes()

    clip.with_suffix(".WAV").write_bytes(b"RF64" + content[4:])
    report = correct(clip, clip.with_stem("other"), strip_location=True, **LENS_ONLY)
    assert "Did not copy clip.WAV: it may give a location" in report.notes


@pytest.mark.parametrize("form", ["tEXt", "zTXt", "iTXt"])
def test_a_pngs_credit_goes_if_it_has_coordinates(tmp_path, form):
    text = PngImagePlugin.PngInfo()
    for key, value in {"Author": f"Ann, at {PLACE}", "Copyright": "Ann"}.items():
        text.add_itxt(key, value, zip=True) if form == "iTXt" else text.add_text(key, value, zip=form == "zTXt")
    Image.fromarray(pattern()).save(source := tmp_path / "in.png", pnginfo=text)
    with Image.open(correct(source, strip_location=True, **LENS_ONLY).output) as output:
        assert output.text == {"Copyright": "Ann"}


def test_xmp_hides_no_place_in_a_comment_or_a_credits_fields():
    packet = xmp_packet(f'<!-- {PLACE} --><dc:creator dc:coverage="{PLACE}"/><dc:rights>Ann</dc:rights>')
    assert PLACE.encode() not in xmp.without_place(packet) and b"Ann" in xmp.without_place(packet)


def test_a_data_track_that_carries_a_timecode_is_named(clip):
    source = ffmpeg("-i", clip, "-c copy -timecode 01:00:00:00", clip.with_stem("sony"))
    head, _, tail = source.read_bytes().rpartition(b"tmcd")
    entry = b"rtmd" + tail[:8]
    source.write_bytes(head + entry + tail[8:])
    with av.open(str(source)) as container:
        assert "timecode" in container.streams.data[0].metadata
    assert "Sony's notes on each frame, such as exposure and motion" in correct(source, **LENS_ONLY).dropped


@pytest.mark.parametrize("name", ["20240501_{}_CH{}.mp4", "20240501_{}_{}.mp4", "{1}-2024-05-01_{0}.mp4"])
def test_a_recorders_two_cameras_are_not_spliced(tmp_path, name):
    cameras = [
        [write_clip(tmp_path / name.format(120000 + 4 * part + lag, camera), count=4, rate=1) for part in range(3)]
        for camera, lag in ((1, 0), (2, 1))
    ]
    assert sorted(joined(sorted(tmp_path.iterdir()), set())) == cameras
    assert following(cameras[1][0]) == tuple(cameras[1][1:])


def test_cameras_that_take_turns_are_not_spliced_even_when_named(tmp_path):
    names = ("20240501_120000_CH1.mp4", "20240501_120004_CH2.mp4")
    paths = [write_clip(tmp_path / name, count=4, rate=1) for name in names]
    assert joined(paths, set()) == joined(paths, set(paths)) == [[path] for path in paths]


def test_a_damaged_count_is_not_blamed_on_memory(cli, clip):
    head, _, tail = clip.read_bytes().rpartition(b"stts")
    clip.write_bytes(head + b"stts" + tail[:4] + b"\x7f\xff\xff\xff" + tail[8:])
    assert cli("correct", clip, *LENS_FLAGS).refused("damaged")


@pytest.mark.parametrize(("fps", "rate"), [(None, 50), (25, 25), (29.97, Fraction(30000, 1001))])
def test_fps_sets_the_rate_of_interlaced_video(tmp_path, fps, rate):
    source = ffmpeg(
        "-f lavfi -i testsrc2=s=160x96:r=25:d=0.8 -f lavfi -i sine=d=0.8 -flags:v +ildct", tmp_path / "in.mov"
    )
    output = correct(source, fps=fps, **LENS_ONLY).output
    assert times_of(output) == [Fraction(index) / rate for index in range(round(0.8 * rate))]
    assert not any(frame.interlaced_frame for frame in frames_of(output))


@pytest.mark.parametrize("codec", ["prores", "dnxhr"])
def test_masters_say_that_they_are_progressive(tmp_path, codec):
    output = correct(write_clip(tmp_path / "in.mp4", count=2, size=(256, 144)), codec=codec, **LENS_ONLY).output
    (table,) = Box.whole(io.BytesIO(output.read_bytes())).find(b"moov", b"trak", b"mdia", b"minf", b"stbl", b"stsd")
    (entry,) = table.after(8).children()
    assert [atom.read() for atom in entry.after(78).find(b"fiel")] == [b"\1\0"] and len(frames_of(output)) == 2


def heic_with_gain_map(path, description):
    """Laid out as a Samsung phone does: an auxiliary picture, which has XMP of its own."""
    pictures = [pattern(size=(192, 128)), pattern(size=(96, 64))]
    properties, contents = b"", []
    for picture in pictures:
        pillow_heif.from_pillow(Image.fromarray(picture)).save(single := io.BytesIO(), quality=90)
        whole = Box.whole(single)
        (header,), (data,) = whole.find(b"meta", b"iprp", b"ipco", b"hvcC"), whole.find(b"mdat")
        properties += box(b"hvcC", header.read()) + box(b"ispe", struct.pack(">4xII", *picture.shape[1::-1]))
        contents.append(data.read())
    contents += [xmp_packet("<hdrgm:Version>1.0</hdrgm:Version>"), description]
    properties += box(b"auxC", bytes(4) + b"urn:com:samsung:photo:2024:aux:hdrgainmap\0")
    kinds = [b"hvc1\0"] * 2 + [b"mime\0application/rdf+xml\0"] * 2
    entries = (box(b"infe", struct.pack(">B3xH2x", 2, number) + kind) for number, kind in enumerate(kinds, 1))
    links = ((b"auxl", 2, 1), (b"cdsc", 3, 1), (b"cdsc", 4, 2))
    uses = struct.pack(">4xI", 2) + bytes([0, 1, 2, 0x81, 2, 0, 2, 3, 0x83, 4, 0x85])
    starts = np.cumsum([0, *map(len, contents)])
    places = (struct.pack(">HHHHII", n + 1, 1, 0, 1, starts[n], len(part)) for n, part in enumerate(contents))
    meta = [
        box(b"hdlr", bytes(8) + b"pict" + bytes(13)),
        box(b"pitm", struct.pack(">4xH", 1)),
        box(b"iinf", struct.pack(">4xH", 4) + b"".join(entries)),
        box(b"iref", bytes(4) + b"".join(box(kind, struct.pack(">HHH", own, 1, to)) for kind, own, to in links)),
        box(b"iprp", box(b"ipco", properties) + box(b"ipma", uses)),
        box(b"iloc", struct.pack(">B3xBxH", 1, 0x44, 4) + b"".join(places)),
        box(b"idat", b"".join(contents)),
    ]
    path.write_bytes(box(b"ftyp", b"heic" + bytes(4) + b"mif1heic") + box(b"meta", bytes(4) + b"".join(meta)))
    return path


def test_samsungs_gain_map_becomes_ultra_hdr(tmp_path):
    description = xmp_packet("<hdrgm:GainMapMax>2.3</hdrgm:GainMapMax>")
    report = correct(heic_with_gain_map(tmp_path / "in.heic", description), **LENS_ONLY)
    output = read_still(report.output)
    assert (report.output.suffix, report.dropped, output.gain_map.xmp) == (".jpg", [], description)
    assert np.abs(output.gain_map.pixels - output.pixels[::2, ::2].astype(int)).mean() < 4


@pytest.mark.parametrize(("pixel_format", "dropped"), [("yuva420p", ["the transparency"]), ("yuv420p", [])])
def test_a_webm_loses_its_transparency_only_if_it_has_any(tmp_path, pixel_format, dropped):
    encoding = f"-c:v libvpx-vp9 -deadline realtime -pix_fmt {pixel_format} -metadata:s:v alpha_mode=1"
    source = ffmpeg("-f lavfi -i testsrc2=s=160x90:d=0.1", encoding, tmp_path / "in.webm")
    assert correct(source, tmp_path / "out.mp4", **LENS_ONLY).dropped == dropped
