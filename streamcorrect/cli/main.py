"""`streamcorrect COMMAND`. Only the chosen command's module is imported, so that help is quick."""

import argparse
import gc
import io
import logging
import os
import signal
import sys
from importlib import import_module
from types import FrameType

from streamcorrect.cli.examples import EXAMPLES, OVERVIEW, listed
from streamcorrect.cli.wildcards import expanded
from streamcorrect.errors import SettingsError, StreamcorrectError, enough_memory
from streamcorrect.heap import share_one_heap

_COMMANDS = {
    "correct": "correct videos, photos or a whole card",
    "analyse": "measure a clip once, to see its shots and to plan any render from",
    "lens": "show the lens of a clip or photo, save it, or calibrate one",
    "live": "correct a camera or stream, with a preview page",
    "demo": "try it in a web page",
    "export": "write the warp for OBS, an editor or FFmpeg",
    "sample": "render a sample clip, correct it, and draw before and after",
    "train": "train a network on a folder of photos",
    "eval": "measure the methods on a folder of pictures",
    "doctor": "show what works on this machine",
}
_OTHER_SPELLINGS = {"analyse": ["analyze"]}
_ENDINGS = [getattr(signal, name) for name in ("SIGTERM", "SIGHUP") if hasattr(signal, name)]


def launch() -> int:
    """Run `main`, after process-wide tuning that is only right when the process is ours."""
    # Our matrices are small, and between calls OpenBLAS's idle threads would spin on the cores that the codecs need.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    share_one_heap()
    gc.set_threshold(10_000)  # importing makes many objects, and no garbage
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):  # a name that the locale cannot spell must not end the run
            stream.reconfigure(errors="backslashreplace")
    try:
        return main(expanded(sys.argv[1:]) if sys.platform == "win32" else None)
    finally:
        gc.freeze()  # searching the libraries' objects for garbage would only delay the exit


def main(arguments: list[str] | None = None) -> int:
    arguments = sys.argv[1:] if arguments is None else arguments
    parser = parser_for(arguments[0] if arguments else "")
    options = parser.parse_args(arguments)
    if options.version:
        print("streamcorrect", import_module("importlib.metadata").version("streamcorrect"))
        return 0
    if "run" not in options:
        parser.print_help()
        return 2

    handler, log = logging.StreamHandler(), logging.getLogger("streamcorrect")
    log.addHandler(handler)
    log.setLevel(logging.INFO)
    caught = [number for number in _ENDINGS if signal.getsignal(number) != signal.SIG_IGN]  # nohup ignores SIGHUP
    earlier = {number: signal.signal(number, _terminate) for number in caught}
    try:
        with enough_memory("running"):
            return int(options.run(options) or 0)
    except (StreamcorrectError, OSError) as error:
        print("streamcorrect:", *str(error).splitlines(), file=sys.stderr)
        return 2 if isinstance(error, SettingsError) else 1
    except KeyboardInterrupt:
        print("streamcorrect: stopped", file=sys.stderr)
        return 128 + signal.SIGINT
    finally:
        for number, action in earlier.items():
            signal.signal(number, action)
        log.removeHandler(handler)


def parser_for(chosen: str) -> argparse.ArgumentParser:
    """Return a parser that knows every command's name, but only the flags of the `chosen` command."""
    parser = argparse.ArgumentParser(
        prog="streamcorrect",
        description=f"Straighten wide-angle video, and keep people in shape.\n\n{listed('streamcorrect', OVERVIEW)}",
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("--version", action="store_true", help="print the version")
    commands = parser.add_subparsers(title="commands", metavar="COMMAND")
    for name, summary in _COMMANDS.items():
        aliases = _OTHER_SPELLINGS.get(name, [])
        command = commands.add_parser(
            name, aliases=aliases, help=summary, formatter_class=parser.formatter_class, allow_abbrev=False
        )
        if chosen not in (name, *aliases):
            continue
        command.description = f"{summary[0].upper()}{summary[1:]}."
        if name in EXAMPLES:
            command.description += f"\n\n{listed(command.prog, EXAMPLES[name])}"
        module = import_module(f"streamcorrect.cli.{name}")
        module.configure(command)
        command.set_defaults(run=module.run)
    return parser


def _terminate(number: int, frame: FrameType | None) -> None:
    """Unwind, so that partial files are removed. A closing terminal sends a second SIGHUP, which is ignored so that it
    cannot interrupt the cleanup."""
    if hasattr(signal, "SIGHUP"):
        signal.signal(signal.SIGHUP, signal.SIG_IGN)
    raise SystemExit(128 + number)
