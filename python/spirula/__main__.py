"""The `spirula` command."""

import signal
import sys

from ._native import run_command


def main() -> int:
    """Runs the command on this process's arguments, and returns its exit status."""
    # Python would only note Ctrl-C, and act on it once the command has ended.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    return run_command(["spirula", *sys.argv[1:]])


if __name__ == "__main__":
    sys.exit(main())
