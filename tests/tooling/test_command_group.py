import subprocess
import sys

from click.testing import CliRunner

from ripresa import __version__
from ripresa.cli.main import main


def test_help_lists_commands_and_no_helper_modules():
    listing = CliRunner().invoke(main, ["--help"]).output.partition("Commands:")[2]

    names = {line.split()[0] for line in listing.strip().splitlines()}
    assert {"serve", "demo", "check", "import"} <= names
    assert not {"main", "options", "compose", "import_"} & names


def test_helper_module_is_not_a_command():
    result = CliRunner().invoke(main, ["options"])

    assert result.exit_code == 2
    assert "No such command" in result.output


def test_version_is_the_packages():
    assert __version__ in CliRunner().invoke(main, ["--version"]).output


def test_one_command_does_not_load_the_others():
    script = (
        "import sys, ripresa.cli.main as m; m.main.get_command(None, 'demo'); print(*sys.modules)"
    )

    loaded = subprocess.check_output([sys.executable, "-c", script], text=True).split()

    assert {name for name in loaded if name.startswith("ripresa.cli.")} == {
        "ripresa.cli.main",
        "ripresa.cli.demo",
    }
