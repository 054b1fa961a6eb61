"""The `h5loupe` command: its arguments, and how it ends."""

import argparse
import io
import os
import re
import signal
import sys
from collections.abc import Callable, Sequence
from importlib import import_module
from typing import NoReturn

import h5loupe
from h5loupe.hdf5.client import start_worker

_FAILED = 2  # 1 is the audit's, for flagged samples
_INTERRUPTED, _PIPE_CLOSED, _TERMINATED = 130, 141, 143  # what a shell reports for those signals


def main(arguments: Sequence[str] | None = None) -> int:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    # An exception, unlike the default, lets a half-written output be removed.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(_TERMINATED))
    try:
        return _run(sys.argv[1:] if arguments is None else arguments)
    except BrokenPipeError:
        # Python flushes again on its way out.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return _PIPE_CLOSED
    except KeyboardInterrupt:
        return _INTERRUPTED
    except Exception as error:  # whatever it is: Python's own status, 1, would mean "flagged"
        from h5loupe.cli.terminal import error_text

        print(f"h5loupe: {error_text(error)}", file=sys.stderr)
        return _FAILED


def _run(arguments: Sequence[str]) -> int:
    try:
        options = _parse(arguments)
        # The worker comes up while the command is imported, and `ls` never waits for xarray.
        start_worker()
        return import_module(f"h5loupe.cli.{options.command}").run(options)
    finally:
        sys.stdout.flush()  # here, where a closed pipe can still be caught


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        from h5loupe.render.text import printable

        self.exit(_FAILED, f"{self.prog}: {printable(message)}. See '{self.prog} --help'.\n")


def _parse(arguments: Sequence[str]) -> argparse.Namespace:
    parser = _Parser(
        prog="h5loupe",
        description="See what is in an HDF5 file.",
        epilog="Exit status: 0 on success, 1 if the audit flags samples, 2 on an error.",
        suggest_on_error=True,
    )
    parser.add_argument("--version", action="version", version=f"h5loupe {h5loupe.__version__}")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")

    def command(name: str, purpose: str, path: str, optional: bool = False) -> _Parser:
        sub = commands.add_parser(name, help=purpose, description=purpose.capitalize() + ".")
        file = "a path or a URL" + (" (default: a sample file)" if optional else "")
        sub.add_argument("file", metavar="FILE", nargs="?" if optional else None, help=file)
        sub.add_argument("path", metavar="PATH", nargs="?", help=path)
        opening = sub.add_argument_group("opening the file")
        opening.add_argument(
            "--allow",
            metavar="FOLDER",
            action="append",
            default=[],
            help="a further folder that its links may reach; can be repeated",
        )
        opening.add_argument("--encoding", default="utf-8", help="of its text (default: utf-8)")
        return sub

    likeliest = "a dataset or a group (default: the likeliest)"
    view = command("view", "explore a file in the browser", likeliest, optional=True)
    view.add_argument("--port", type=_up_to(65535), default=0, help="(default: a free one)")
    view.add_argument(
        "--no-browser", dest="browser", action="store_false", help="only print the URL"
    )
    view.add_argument("--theme", choices=["light", "dark"], default="light")

    ls = command("ls", "list the tree, with shapes, types and sizes", "where to start (default: /)")
    ls.add_argument("-a", "--attrs", action="store_true", help="also list attributes")
    ls.add_argument("-d", "--depth", metavar="N", type=_up_to(None), help="the levels to list")
    ls.add_argument(
        "--limit",
        metavar="N",
        type=_up_to(None),
        default=100,
        help="the most members to list of each group; 0 for all (default: 100)",
    )
    ls.add_argument("--json", action="store_true", help="write JSON")

    show = command("show", "show details, statistics and values, or save them", likeliest)
    show.add_argument("slice", metavar="SLICE", nargs="?", help="such as '3, 10:200, ::2'")
    show.add_argument(
        "-o",
        "--output",
        metavar="OUT",
        help="write the picture (.png, .svg) or the data (.npy, .csv)",
    )
    show.add_argument(
        "--view",
        choices=["grid", "image", "line", "table", "text"],
        help="the kind of picture (default: the explorer's choice)",
    )
    show.add_argument("-f", "--force", action="store_true", help="overwrite OUT")
    show.add_argument("--stats", action="store_true", help="give statistics even past 2 GB")

    audit = command("audit", "check a batch of images; exit with 1 if any is flagged", likeliest)
    audit.add_argument("--against", metavar="PATH", help="also flag samples that are in this set")
    audit.add_argument("--labels", metavar="PATH", help="the labels (default: found beside PATH)")
    audit.add_argument("--layout", help="the axes, such as NCHW (default: the explorer's guess)")
    audit.add_argument("--json", action="store_true", help="write JSON")

    if not arguments or arguments[0] not in commands.choices:
        return parser.parse_args(arguments)
    # With a space in front, a slice such as -3: is not taken for an option.
    rest = [" " + text if re.match(r"-[0-9]+[:,]", text) else text for text in arguments[1:]]
    # Only a command's own parser lets options stand between FILE, PATH and SLICE.
    named = argparse.Namespace(command=arguments[0])
    return commands.choices[arguments[0]].parse_intermixed_args(rest, named)


def _up_to(most: int | None) -> Callable[[str], int]:
    def number(text: str) -> int:
        if not text.isdecimal() or (most and int(text) > most):
            wanted = f"from 0 to {most}" if most else "from 0 up"
            raise argparse.ArgumentTypeError(f"{text!r} is not a whole number {wanted}")
        return int(text)

    return number
