"""The `evring` command, which the package carries."""

import os
import signal
import sys
from pathlib import Path

import evring


def main() -> None:
    # Python ignores these, and a program inherits that.
    for number in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(number, signal.SIG_DFL)
    program = Path(evring.__path__[0], "bin", "evring")
    os.execv(program, [str(program), *sys.argv[1:]])


if __name__ == "__main__":
    main()
