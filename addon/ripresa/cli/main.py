"""The `ripresa` command. `ripresa NAME` runs `command` from the module `ripresa.cli.NAME`."""

import importlib
import pkgutil

import click

from ripresa import __version__, cli


def _module_names() -> list[str]:
    return [module.name for module in pkgutil.iter_modules(cli.__path__)]


def _commands_in(module_name: str) -> dict[str, click.Command]:
    """A module offers one `command`, a list of `commands`, or, if it is a helper, neither."""
    module = importlib.import_module(f"{cli.__name__}.{module_name}")
    if hasattr(module, "command"):
        return {module_name.rstrip("_"): module.command}
    return {command.name: command for command in getattr(module, "commands", ())}


class LazyGroup(click.Group):
    """Imports only the command that is asked for, so the engine never pays for the others."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        for module_name in _module_names():
            self.commands.update(_commands_in(module_name))
        return sorted(name for name, command in self.commands.items() if not command.hidden)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        # `operate` holds the everyday commands, which should not wait for the rest to load.
        likeliest_first = sorted(
            _module_names(), key=lambda name: (name.rstrip("_") != cmd_name, name != "operate")
        )
        for module_name in likeliest_first:
            if cmd_name in self.commands:
                break
            self.commands.update(_commands_in(module_name))
        return self.commands.get(cmd_name)


@click.group(cls=LazyGroup, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__, prog_name="ripresa")
def main() -> None:
    """Home Assistant workflows that survive a reboot."""
