"""The `phonokern` program: finds the commands and turns errors into messages and exit codes."""

import importlib
import pkgutil
from typing import Any

import click

from phonokern.cli import commands
from phonokern.cli.shared import with_encoding_option
from phonokern.core.errors import PhonokernError


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return [module.name for module in pkgutil.iter_modules(commands.__path__)]

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in self.list_commands(ctx):
            return None
        command = importlib.import_module(f"{commands.__name__}.{cmd_name}").command
        return command if cmd_name == "demo" else with_encoding_option(command)

    def invoke(self, ctx: click.Context) -> Any:
        from phonokern.cli.terminal import terminal
        from phonokern.core.caches import redirect_library_caches

        redirect_library_caches()
        try:
            with terminal():
                return super().invoke(ctx)
        except PhonokernError as error:
            raise click.ClickException(str(error)) from None
        except BrokenPipeError:
            raise  # Click ends quietly when the reader of a pipe has left
        except OSError as error:
            place = f"{error.filename}: " if error.filename else ""
            raise click.ClickException(f"{place}{error.strerror or error}") from None


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="phonokern")
def main() -> None:
    """Train an aligner, phone classifier, recogniser or speaker identifier on your recordings."""
