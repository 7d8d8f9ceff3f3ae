"""A whole command line: its commands, loaded on demand, and the one place where errors exit."""

import gc
import os
import signal
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from importlib import import_module
from io import TextIOWrapper
from types import FrameType
from typing import Any, NoReturn

import click

import gmbl
from gmbl.cli.shell import output
from gmbl.cli.shell.manual import HELPERS, topics, unknown
from gmbl.errors import GmblError

# A shell reports a process that a signal ended as 128 plus the signal's number.
INTERRUPTED, CLOSED_PIPE, TERMINATED = 130, 141, 143


class Tool(click.Group):
    """The command NAME is the attribute NAME of the module TOOL.cli.NAME."""

    def __init__(self, name: str, commands: Sequence[str], help: str) -> None:
        settings = {"help_option_names": ["-h", "--help"], "max_content_width": 100}
        super().__init__(name, help=help, context_settings=settings)
        click.version_option(gmbl.__version__, message="%(prog)s %(version)s")(self)
        self.environment: dict[str, str] | None = None  # the user's own, for child processes
        self._names = list(commands)
        self._interrupt_code = INTERRUPTED

    def list_commands(self, ctx: click.Context) -> list[str]:
        return [*self._names, *map(str, HELPERS)]

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name in self._names:
            return getattr(import_module(f"{self.name}.cli.{cmd_name}"), cmd_name)
        return HELPERS.get(cmd_name)

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        if not ctx.resilient_parsing:
            first, *rest = args or ["help"]
            if first in ("-h", "-help", "--help"):
                first = "help"
            elif first in ("-version", "--version"):
                first = "--version"
            elif first not in self.list_commands(ctx):
                remedy = f"The command comes first, and '{self.name} help' lists them."
                raise unknown("command", first, self.list_commands(ctx), remedy)
            args = [first, *rest]
        with self._ending_quietly(ctx), output.printing():
            return super().parse_args(ctx, args)

    def format_epilog(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section(f"Topics ({self.name} help TOPIC)"):
            formatter.write_text(", ".join(topics(str(self.name))))

    def invoke(self, ctx: click.Context) -> None:
        with self._ending_quietly(ctx):
            super().invoke(ctx)
            with output.printing():
                sys.stdout.flush()

    @contextmanager
    def _ending_quietly(self, ctx: click.Context) -> Iterator[None]:
        """Catch these two before click gives them a meaning of its own."""
        try:
            yield
        except KeyboardInterrupt:
            ctx.exit(self._interrupt_code)
        except BrokenPipeError:
            ctx.exit(CLOSED_PIPE)

    def main(self, args: Sequence[str] | None = None, *_: Any, **__: Any) -> NoReturn:
        sys.exit(self._exit_code(args))

    def _exit_code(self, args: Sequence[str] | None) -> int:
        try:
            # On Windows click would expand wildcards in every word, also in those for a command.
            code = super().main(args, self.name, standalone_mode=False, windows_expand_args=False)
            return code or 0
        except click.Abort:
            return self._interrupt_code
        except click.UsageError as error:
            command = error.ctx.command if error.ctx else self
            hint = f" See '{self.name} help {command.name}'." if command.name in self._names else ""
            return self._fail(error.format_message() + hint, 2)
        except (GmblError, click.ClickException) as error:
            return self._fail(str(error))
        except OSError as error:
            place = f"{error.filename}: " if error.filename else ""
            return self._fail(f"{place}{error.strerror or error}.")
        except MemoryError:
            return self._fail("Out of memory. Use fewer rows, inputs or threads.")

    def _fail(self, message: str, code: int = 1) -> int:
        output.error(message, self.name)
        return code

    def run(self) -> NoReturn:
        """Be the process: own its environment, its signals and its streams."""
        self.environment = dict(os.environ)
        # We run our own threads. Without a second pool, numpy loads sooner and --threads holds.
        for name in ("OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"):
            os.environ.setdefault(name, "1")
        gc.set_threshold(100_000)  # imports make many objects and no garbage
        signal.signal(signal.SIGTERM, self._terminate)
        _prepare_streams()
        code = self._exit_code(None)
        if code:
            # An orderly exit would wait for busy threads, or fail again on a closed pipe or a
            # full disk. All that was printed has been flushed.
            os._exit(code)
        gc.freeze()  # spares the exit a last search for garbage
        sys.exit(code)

    def _terminate(self, number: int, frame: FrameType | None) -> None:
        self._interrupt_code = TERMINATED
        raise KeyboardInterrupt


def _prepare_streams() -> None:
    for name, mode in (("stdin", "r"), ("stdout", "w"), ("stderr", "w")):
        if getattr(sys, name) is None:  # closed by the caller, as with 2>&-
            setattr(sys, name, open(os.devnull, mode))  # noqa: SIM115
    if isinstance(sys.stdout, TextIOWrapper):
        # Piped rows are UTF-8 in any locale, because that is what the reader expects.
        encoding = None if sys.stdout.isatty() else "utf-8"
        sys.stdout.reconfigure(encoding=encoding, errors="backslashreplace")
