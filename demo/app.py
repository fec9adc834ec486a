"""The same as `streamcorrect demo`, for hosts that look for an app.py."""

import sys

from streamcorrect.cli.main import main

if __name__ == "__main__":
    sys.exit(main(["demo", *sys.argv[1:]]))
