"""The command's flags and exit status. Importing this does not import torch."""

import argparse
import os
import sys
from collections.abc import Sequence
from importlib import import_module
from pathlib import Path

from scenetext_torch.cli.streams import configure_streams, write_whole_lines
from scenetext_torch.errors import InputError

_EXAMPLES = """examples:
  scenetext detect sign.jpg
  scenetext detect photos --format jsonl > words.jsonl
  scenetext detect photos --out results --overlay --masks strokes
  scenetext detect photos --out results --resume      go on after an interruption
  scenetext detect sign.jpg --out results --explain   see what each stage did
  scenetext detect photos --no-read --out results --masks words --grow 4
  scenetext detect meter.jpg --characters 0123456789.
  scenetext detect photos --boxes labels --words products.txt
  scenetext extract crops --out masks
  scenetext score --truth labels --found results --protocol iou
  scenetext export --out onnx

exit status: 0 if every image was read, 1 if some were not, 2 for a wrong call"""


def main(arguments: Sequence[str] | None = None) -> int:
    configure_streams()
    write_whole_lines()
    options = _parser().parse_args(arguments)
    command = import_module(f"scenetext_torch.cli.{options.command}")
    try:
        complete = command.run(options)
        sys.stdout.flush()
        return 0 if complete else 1
    except BrokenPipeError:  # The reader, such as `head`, has all that it wants.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141  # What a shell reports for other programs that end so.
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

    def bare(name: str, summary: str) -> argparse.ArgumentParser:
        return commands.add_parser(
            name, help=summary, description=summary, epilog=_EXAMPLES, formatter_class=layout
        )

    def command(name: str, summary: str) -> argparse.ArgumentParser:
        sub = bare(name, summary)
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
    formats = ["text", "jsonl", "icdar2013", "icdar2015"]
    add("--format", choices=formats, default="text", help="of the results")
    add("--out", type=Path, metavar="DIR", help="also write each image's results below DIR")
    add("--resume", action="store_true", help="skip images whose results in DIR are up to date")
    add("--overlay", action="store_true", help="draw the results, as DIR/STEM.overlay.jpg")
    add("--explain", action="store_true", help="draw each stage, as DIR/STEM.explain.jpg")
    add("--masks", choices=["strokes", "words"], help="mark the text, as DIR/STEM.mask.png")
    add("--grow", type=_whole, default=0, metavar="PIXELS", help="widen the masks")
    add("--no-read", action="store_true", help="only find the words, which is faster")
    add("--boxes", type=Path, metavar="PATH", help="label files with the words to read")
    add("--words", type=Path, metavar="FILE", help="a UTF-8 list of words to prefer")
    add("--characters", metavar="TEXT", help="the only characters to read")
    add("--threshold", type=float, metavar="P", help="the least confidence to report, 0 to 1")

    add = command("extract", "Cut out the strokes of text in crops of words.").add_argument
    add("--out", type=Path, required=True, metavar="DIR", help="for DIR/STEM.png, with text as 255")

    add = bare("score", "Score any detector's result files.").add_argument
    add("--truth", type=Path, required=True, metavar="PATH", help="labels: a folder, file or zip")
    add("--found", type=Path, required=True, metavar="PATH", help="results: a folder, file or zip")
    add("--protocol", metavar="NAME", help="icdar2003, deteval, icdar2013, iou or end_to_end")
    add("--lines", action="store_true", help="a true label with spaces in it is a line of words")
    add("--format", choices=["text", "json"], default="text", help="of the figures")

    add = bare("export", "Write the network and the reader as ONNX.").add_argument
    add("--out", type=Path, required=True, metavar="DIR", help="for detector.onnx and reader.onnx")
    add("--model", default="context_crf", metavar="NAME_OR_PATH", help="a context_crf checkpoint")
    return parser


def _whole(text: str) -> int:
    return 0 if text == "0" else _positive(text)


def _positive(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number over 0")
    return int(text)
