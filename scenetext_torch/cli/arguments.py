"""The command's flags and exit status. Importing this does not import torch."""

import argparse
import io
import os
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import cast

from scenetext_torch.errors import InputError

_EXAMPLES = """examples:
  scenetext detect sign.jpg
  scenetext detect photos --format jsonl > words.jsonl
  scenetext detect photos --out results --overlay --masks strokes
  scenetext extract crops --out masks

exit status: 0 if every image was read, 1 if some were not, 2 for a wrong call"""


def main(arguments: Sequence[str] | None = None) -> int:
    options = _parser().parse_args(arguments)
    cast(io.TextIOWrapper, sys.stdout).reconfigure(errors="backslashreplace")
    from scenetext_torch.cli import commands

    try:
        return 0 if getattr(commands, options.command)(options) else 1
    except BrokenPipeError:  # The reader, such as `head`, has all that it wants.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 1
    except (InputError, OSError) as error:
        print(f"scenetext: {error}", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        return 130


def _parser() -> argparse.ArgumentParser:
    layout = argparse.RawDescriptionHelpFormatter
    parser = argparse.ArgumentParser(
        "scenetext", None, "Find text in photographs.", _EXAMPLES, formatter_class=layout
    )
    commands = parser.add_subparsers(dest="command", required=True)

    def command(name: str, summary: str) -> argparse.ArgumentParser:
        sub = commands.add_parser(
            name, help=summary, description=summary, epilog=_EXAMPLES, formatter_class=layout
        )
        add = sub.add_argument
        add(
            "paths", nargs="+", type=Path, metavar="PATH", help="an image, or a folder of any depth"
        )
        add("--model", metavar="NAME_OR_PATH", help="a shipped model's name, or a checkpoint")
        add("--device", default="cpu", metavar="D", help="such as cpu (the default) or cuda")
        add("--batch-size", type=_positive, default=4, metavar="N", help="images in one pass")
        add("--threads", type=_positive, metavar="N", help="processor threads (default: all)")
        return sub

    add = command("detect", "Find the lines, words and characters in photographs.").add_argument
    add("--format", choices=["text", "jsonl"], default="text", help="of the results")
    add("--out", type=Path, metavar="DIR", help="also write each image's results below DIR")
    add("--overlay", action="store_true", help="draw the results, as DIR/STEM.overlay.jpg")
    add("--masks", choices=["strokes"], help="cut out the text, as DIR/STEM.mask.png")
    add("--threshold", type=float, metavar="P", help="the least confidence to report, 0 to 1")

    add = command("extract", "Cut out the strokes of text in crops of words.").add_argument
    add("--out", type=Path, required=True, metavar="DIR", help="for DIR/STEM.png, with text as 255")
    return parser


def _positive(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number over 0")
    return int(text)
