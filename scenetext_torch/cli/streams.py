"""The encoding and buffering of standard output and standard error."""

import io
import sys


def configure_streams() -> None:
    """Redirected output is UTF-8 whatever the locale. A terminal keeps its own encoding."""
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            encoding = stream.encoding if stream.isatty() else "utf-8"
            stream.reconfigure(encoding=encoding, errors="backslashreplace")


def write_whole_lines() -> None:
    """Even under `python -u` a text goes out with its newline, before a reader can leave."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(write_through=False)
