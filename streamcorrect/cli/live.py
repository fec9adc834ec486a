"""`streamcorrect live`."""

import argparse
import json
import logging
import sys
import webbrowser
from contextlib import suppress

from streamcorrect.cli.flags import WARP_SETTINGS, add_settings, read_settings, size_flag
from streamcorrect.live.inputs import Input
from streamcorrect.live.server import serving
from streamcorrect.live.session import Session

log = logging.getLogger(__name__)

_SETTINGS = (*WARP_SETTINGS, "encoder", "crf", "bitrate", "preset", "overwrite")


def configure(parser: argparse.ArgumentParser) -> None:
    parser.usage = "%(prog)s SOURCE [--to TARGET] [flags]"
    parser.add_argument(
        "source",
        metavar="SOURCE",
        help="a camera's index or name; an rtsp, rtmp, http or udp address; a file; or - for a pipe",
    )
    targets = "also send it to an address, a recording, - or virtualcam; may be repeated"
    parser.add_argument("--to", action="append", default=[], metavar="TARGET", help=targets)
    parser.add_argument("--capture", type=size_flag, metavar="WxH", help="the size to ask of a camera")
    sound = "take the sound from the camera's own microphone, or from the one named"
    parser.add_argument("--microphone", nargs="?", const="", metavar="NAME", help=sound)
    parser.add_argument("--loop", action="store_true", help="play a file again and again")
    parser.add_argument("--seconds", type=float, help="stop after so long")
    parser.add_argument("--host", default="127.0.0.1", help="where the page listens; anyone who reaches it can watch")
    parser.add_argument("--port", type=int, default=8765, help="the page's port, or 0 for any (default 8765)")
    parser.add_argument("--no-browser", action="store_true", help="do not open the page")
    parser.add_argument("--json", action="store_true", help="print the rate, delay and drops at the end")
    add_settings(parser, _SETTINGS)


def run(options: argparse.Namespace) -> None:
    sys.setswitchinterval(0.001)  # or the analysis thread would keep the warp waiting 5 ms at a time
    source = Input.parse(options.source, options.capture)
    microphone = None if options.microphone is None else source.microphone(options.microphone)
    session = Session(source, read_settings(options, _SETTINGS), options.to, options.loop, microphone)
    with serving(session, options.host, options.port) as address, session:
        log.info("Preview: %s (picture only: %s/picture). Ctrl-C stops it.", address, address)
        if not options.no_browser and sys.stdout.isatty():
            webbrowser.open(address)
        with suppress(KeyboardInterrupt):
            session.wait(options.seconds)
        state = session.state()
    if options.json:
        print(json.dumps(state, indent=2), file=sys.stderr if "-" in options.to else sys.stdout)
    session.check_delivered()
