"""Where a page's examples are tried: as a reader would have them, saved side by side."""

import shutil
from functools import cached_property
from pathlib import Path

from click.testing import CliRunner

from rig.manual import ROOT, examples
from ripresa.cli.main import main

UNSHOWN = Path(__file__).parents[1] / "unshown"


class Desk:
    """It is the working directory. The simulated home and the real engine start only if used."""

    def __init__(self, page, request):
        self.fixture = request.getfixturevalue
        self.patch = self.fixture("monkeypatch")
        self.folder = self.fixture("tmp_path")
        self.patch.chdir(self.folder)
        # The `home` and `engine` fixtures read this folder too.
        self.flows = self.folder / "flows"
        for source in (ROOT / "flows", UNSHOWN):
            shutil.copytree(source, self.flows, dirs_exist_ok=True)
        self.examples = examples(page)
        for example in self.examples:
            if example.file_name:
                self.save(example.file_name, example.text)

    def save(self, name, text):
        file = self.flows / name
        file.parent.mkdir(exist_ok=True)
        file.write_text(text, encoding="utf-8")
        return file

    @cached_property
    def home(self):
        home = self.fixture("home")
        home.start()
        return home

    @cached_property
    def engine(self):
        return self.fixture("engine").start()

    def ripresa(self, *words, **variables):
        variables["RIPRESA_DATA"] = str(self.folder / "data")
        return CliRunner().invoke(
            main, words, env=variables, prog_name="ripresa", catch_exceptions=False
        )
