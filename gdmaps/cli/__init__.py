"""The command line. Nothing heavy is imported until the arguments have been read."""

import io
import sys
import warnings
from collections.abc import Sequence

from gdmaps.cli.arguments import parser


def main(arguments: Sequence[str] | None = None) -> int:
    """Run `gdmaps embed` or `gdmaps apply`, and return the exit status."""
    if isinstance(sys.stdout, io.TextIOWrapper):  # its encoding may lack a column's letters
        sys.stdout.reconfigure(errors="backslashreplace")
    options = parser().parse_args(arguments)
    try:
        from gdmaps.cli import commands

        with warnings.catch_warnings(record=True) as caught:
            lines = (commands.embed if options.command == "embed" else commands.apply)(options)
    except KeyboardInterrupt:
        print("gdmaps: interrupted; nothing was written.", file=sys.stderr)
        return 130
    except ModuleNotFoundError as error:
        print(f"gdmaps: {error}. The command line needs gdmaps[tables].", file=sys.stderr)
        return 1
    except (ValueError, OSError, ImportError, MemoryError, RuntimeError) as error:
        print("gdmaps:", *str(error).splitlines(), file=sys.stderr)
        return 1
    notes = dict.fromkeys(f"Note: {w.message}" for w in caught if w.category is UserWarning)
    print(*lines, *notes, sep="\n")
    return 0
