"""Examples of command lines. Each program has its own check, and an unknown one fails."""

import argparse
import doctest
import importlib.util
import os
import re
import runpy
import shlex
import subprocess
from contextlib import suppress
from itertools import groupby
from pathlib import Path

import click

from docs.checks import messages
from rig.manual import ROOT
from ripresa.cli import operate
from ripresa.cli.main import main
from ripresa.language.yaml_source import read_yaml
from ripresa.settings import Settings, load_settings, variable_of

UNIT = (ROOT / "deploy/ripresa.service").read_text(encoding="utf-8")
_HERE_DOCUMENT = re.compile(r" <<(\w+)\n(.*?)\n\1$", re.DOTALL | re.MULTILINE)


def commands(example, desk):
    """Lines to type, with no output shown."""
    _lines(example.text, desk)


def session(example, desk):
    """Lines after `$ `. One whose output is shown is really run, and `cat` makes its file."""
    for part in re.split(r"^\$ ", example.text, flags=re.MULTILINE)[1:]:
        line, _, shown = part.partition("\n")
        program, *words = shlex.split(line, comments=True)
        if not shown:
            _lines(line, desk)
        elif program == "cat":
            (desk.folder / words[0]).write_text(shown, encoding="utf-8")
        else:
            assert program == "ripresa", f"This check cannot run {program} for its output."
            _compare(words, shown, desk)


def _compare(words, shown, desk):
    if words[0] in [command.name for command in operate.commands]:
        assert desk.engine.process
    result = desk.ripresa(*words)
    if shown.strip() == "...":
        assert result.exit_code == 0, result.output
    flags = doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE
    assert doctest.OutputChecker().check_output(shown, result.output, flags), result.output


def _lines(text, desk):
    syntax = subprocess.run(["bash", "-n"], input=text, text=True, capture_output=True)
    assert syntax.returncode == 0, syntax.stderr
    # The only here-documents are files of settings.
    text = _HERE_DOCUMENT.sub(lambda found: "\n" + found[2].replace("\n", " "), text)
    text = re.sub(r'eval "\$\((.+)\)"', r"\1", text).replace("\\\n", " ")
    for line in text.splitlines():
        words = shlex.split(line, comments=True)
        for is_operator, command in groupby(words, lambda word: word in ("|", "&", "&&", ";")):
            if not is_operator:
                _command(list(command), desk)


def _command(words, desk):
    variables = {}
    while words and (words[0] == "export" or re.match(r"[A-Z_]+=", words[0])):
        name, _, value = words.pop(0).partition("=")
        variables |= {name: value} if value else {}
    _variables(variables, desk)
    if not words or "_RIPRESA_COMPLETE" in variables:
        return
    program, *words = words
    if program.startswith("script/"):
        _script(ROOT / program, words, desk)
    else:
        assert Path(program).name in PROGRAMS, f"No check knows the program {program}."
        _paths([program] if program.startswith("/") else [], desk)
        PROGRAMS[Path(program).name](words, desk)


def _variables(variables, desk):
    if kind := variables.get("_RIPRESA_COMPLETE"):
        completion = desk.ripresa(_RIPRESA_COMPLETE=kind)
        assert "_ripresa_completion" in completion.output, f"There is no completion {kind}."
    known = {"_RIPRESA_COMPLETE", "PYTHONPATH", *map(variable_of, Settings.model_fields)}
    assert variables.keys() <= known, f"Nothing reads {variables.keys() - known}."
    load_settings({"data": desk.folder}, variables)


def _ripresa(words, desk):
    for name in ("automations.yaml", "scripts.yaml", "configuration.yaml"):
        (desk.folder / name).touch()
    _parse_only(lambda: main.main(words, "ripresa", standalone_mode=False), desk)
    _paths([word for word in words if word.startswith("/")], desk)


class _Parsed(BaseException):
    pass


def _parse_only(program, desk):
    """Lets the program read its arguments with its own parser, and stops it there."""
    invoke, parse_args = click.Command.invoke, argparse.ArgumentParser.parse_args

    def stop_click(command, context):
        if isinstance(command, click.Group):
            return invoke(command, context)
        raise _Parsed

    def stop_argparse(*arguments):
        parse_args(*arguments)
        raise _Parsed

    with desk.patch.context() as patch, suppress(_Parsed):
        patch.setattr(click.Command, "invoke", stop_click)
        patch.setattr(argparse.ArgumentParser, "parse_args", stop_argparse)
        try:
            program()
        except SystemExit as refusal:
            raise AssertionError("The program does not take these arguments.") from refusal


def _script(script, words, desk):
    assert os.access(script, os.X_OK), f"There is no script {script.name}."
    source = script.read_text(encoding="utf-8")
    if passed_on := re.search(r'exec (python|ripresa) (.*)"\$@"', source):
        PROGRAMS[passed_on[1]]([*shlex.split(passed_on[2]), *words], desk)
    else:
        absent = [word for word in words if word not in source]
        assert not absent, f"{script.name} does not know {absent}."


def _python(words, desk):
    if words[:2] == ["-m", "venv"]:
        return _paths(words[2:], desk)
    if words[0] == "-m":
        found = importlib.util.find_spec(words[1])
        assert found, f"There is no module {words[1]}."
        file, words = Path(found.origin), words[2:]
        file = file.with_name("__main__.py") if file.stem == "__init__" else file
    else:
        file, words = ROOT / words[0], words[1:]
    source = file.read_text(encoding="utf-8")
    if re.search(r"^import (click|argparse)$", source, re.MULTILINE):
        desk.patch.syspath_prepend(ROOT / "benchmarks")
        desk.patch.setattr("sys.argv", [str(file), *words])
        _parse_only(lambda: runpy.run_path(str(file), run_name="__main__"), desk)
    else:
        assert not words or "sys.argv" in source, f"{file.name} takes no arguments."


def _docker(words, desk):
    services = read_yaml(ROOT / "deploy/compose.yaml").data["services"]
    match words:
        case ["compose", "exec", service, *command]:
            assert service in services, f"There is no service {service}."
            _command(command, desk)
        case _:
            written = (ROOT / "deploy/compose.yaml").read_text(encoding="utf-8")
            assert shlex.join(["docker", *words]) in written, "compose.yaml says otherwise."


def _paths(words, desk):
    """For the system's own programs, which would change the machine: what they name must agree
    with the repository, its systemd unit and its Compose file."""
    deployed = UNIT + (ROOT / "deploy/compose.yaml").read_text(encoding="utf-8")
    for word in words:
        if word.startswith("/") and "ripresa" in word:
            assert word.removesuffix("/bin/pip") in deployed, f"The unit does not use {word}."
        elif re.fullmatch(r"[\w/]+\.(env|txt|service)|deploy", word):
            assert (ROOT / word).exists() or word in deployed, f"There is no {word}."


_SYSTEM = "cat cd chmod cp install mkdir pip source systemctl tar useradd"
PROGRAMS = {
    "ripresa": _ripresa,
    "python": _python,
    "python3": _python,
    "docker": _docker,
    "curl": messages.curl,
    "mosquitto_pub": messages.mosquitto_pub,
    "mosquitto_sub": messages.mosquitto_sub,
    **dict.fromkeys(_SYSTEM.split(), _paths),
}
