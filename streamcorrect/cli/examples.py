"""The examples that each `--help` opens with: a command line's arguments, and what they do."""

Examples = dict[str, str]

OVERVIEW: Examples = {
    "correct clip.mp4": "write clip_corrected.mp4",
    "correct DCIM -o corrected": "a whole card",
    "live 0": "the first camera, in a page",
    "sample": "try it with no footage",
    "correct --help": "one command's examples and flags",
}

EXAMPLES: dict[str, Examples] = {
    "correct": {
        "clip.mp4": "write clip_corrected.mp4",
        "clip.mp4 --start 0:10 --compare -o look.jpg": "try the settings on one frame",
        "clip.mp4 --frame rectangle": "keep the whole view",
        "clip.mp4 --stabilise smooth --horizon": "steady and level it too",
        "clip.mp4 --size 9:16 --follow": "an upright cut that follows people",
        "DCIM -o corrected --jobs 2": "a whole card",
    },
    "analyse": {
        "clip.mp4": "list its shots, and write clip.analysis, which correct and export then use",
        "clip.mp4 --plot path.png": "draw the camera's path too",
        "DCIM -o analyses": "a whole card, with nothing written to it",
    },
    "lens": {
        "clip.mp4": "say which lens it has, and why",
        "clip.mp4 -o camera.json": "save it, for --lens camera.json",
        "board.mp4 --checkerboard 8x6 -o camera.json": "calibrate from a filmed board",
    },
    "live": {
        "0": "the first camera, in a page",
        "0 --to virtualcam": "as a camera for calls",
        "rtsp://camera/stream --to recording.mkv": "record a network camera",
    },
    "export": {
        "clip.mp4 --obs": "a filter for OBS",
        "clip.mp4 --stmap -o lens.exr": "an ST-map for Resolve or Nuke",
        "--remap --lens hero10": "maps for FFmpeg, with no footage",
    },
    "train": {
        "photos -o run": "train a student, or resume its run",
        "photos -o run --recipe configs/conbo.toml": "train another network",
    },
    "eval": {
        "pictures": "compare the methods on people",
        "pictures --task rectangle": "compare the ways to fill the frame",
    },
}


def listed(program: str, examples: Examples) -> str:
    """Format the examples. Each description goes on a line above its command, so that the command can be copied
    whole."""
    return "\n".join(["examples:", *(f"  # {does}\n  {program} {line}" for line, does in examples.items())])
