import pytest

from ripresa.language import library as library_module
from ripresa.language.definition import load_text
from ripresa.language.library import Library
from ripresa.language.secrets import HIDDEN, Secrets

NAP = "sequence:\n  - delay: 1\n  - delay: 2\n"
DOOR = "sequence: {variables: {code: !secret code}}"


class Folder:
    def __init__(self, path):
        self.path = path
        self.now = 0.0
        self.library = Library(path, clock=lambda: self.now)

    def save(self, name, text):
        (self.path / name).write_text(text)

    def settle(self):
        changed = self.library.refresh()
        self.now += 7200
        return changed | self.library.refresh()


@pytest.fixture
def folder(tmp_path, monkeypatch):
    # However slow the machine, a file that a test has just saved counts as just saved.
    monkeypatch.setattr(library_module, "SETTLE_S", 3600)
    folder = Folder(tmp_path)
    folder.save("nap.yaml", NAP)
    assert folder.library.refresh() == {"nap"}
    return folder


def test_a_broken_edit_keeps_the_last_good_version_and_harms_no_other_flow(folder):
    good = folder.library.flows["nap"]
    folder.save("nap.yaml", NAP.replace("delay: 2", "dealy: 22"))
    folder.save("other.YML", NAP)
    assert folder.settle() == {"nap", "other"}
    assert folder.library.flows["nap"] is good
    assert folder.library.errors == {
        "nap": f"{folder.path}/nap.yaml:3: unknown key 'dealy'. Did you mean 'delay'?"
    }
    folder.save("nap.yaml", NAP)
    assert folder.settle() == {"nap"}
    assert not folder.library.errors


def test_a_comment_or_an_editors_droppings_change_nothing(folder):
    folder.save("nap.yaml", f"# Rest\n{NAP}")
    for name in ("._nap.yaml", "nap.yaml~", "nap.yaml.swp", "README.md"):
        folder.save(name, "[")
    assert folder.settle() == set()
    assert not folder.library.unsettled


def test_half_a_flow_is_not_taken_even_though_it_is_valid(folder):
    folder.save("nap.yaml", "sequence:\n  - delay: 1\n")
    assert folder.library.refresh() == set()
    assert folder.library.unsettled
    folder.save("nap.yaml", NAP)
    assert folder.settle() == set()


def test_a_flow_is_gone_only_when_its_file_stays_away(folder):
    (folder.path / "nap.yaml").unlink()
    assert folder.library.refresh() == set()
    folder.save("nap.yaml", NAP)
    assert folder.settle() == set()
    (folder.path / "nap.yaml").unlink()
    assert folder.settle() == {"nap"}
    assert not folder.library.flows
    assert not folder.library.unsettled


def test_a_folder_that_is_away_deletes_no_flow(folder):
    folder.path.rename(f"{folder.path}-away")
    assert folder.settle() == set()
    assert "nap" in folder.library.flows


@pytest.mark.parametrize("first", ["remember", "refresh"])
def test_the_journals_version_stands_in_for_a_file_broken_at_start(tmp_path, first):
    (tmp_path / "nap.yaml").write_text("sequence: [")
    library = Library(tmp_path)
    if first == "refresh":
        library.refresh()
    library.remember(load_text("nap", NAP))
    library.remember(load_text("deleted", NAP))
    library.refresh()
    assert list(library.flows) == list(library.errors) == ["nap"]


def test_names_that_would_break_a_topic_or_clash_are_errors(folder):
    for name in ("a+b.yaml", "nap.yml", "caffe\u0300 lungo.yaml"):
        folder.save(name, NAP)
    folder.settle()
    assert set(folder.library.flows) == {"nap", "caffè lungo"}
    assert "same name" in folder.library.errors["nap"]
    assert "MQTT" in folder.library.errors["a_b"]


def test_flows_follow_their_secrets(folder):
    secrets = folder.library.secrets
    folder.save("door.yaml", DOOR)
    folder.settle()
    assert "no secret 'code'" in folder.library.errors["door"]
    folder.save("secrets.yaml", "code: 0123")
    assert folder.settle() == {"door"}
    assert (secrets["code"], folder.library.errors) == ("0123", {})
    folder.save("secrets.yaml", "code: open sesame")
    assert folder.settle() == {"door"}
    assert secrets.redact("0123, then open sesame") == f"{HIDDEN}, then {HIDDEN}"


@pytest.mark.parametrize("line", ["code:", "code: #hunter2"])
def test_an_empty_secret_is_an_error_and_is_never_sent(folder, line):
    folder.save("door.yaml", DOOR)
    folder.save("secrets.yaml", line)
    folder.settle()
    assert "no secret 'code' in secrets.yaml. Give it a value" in folder.library.errors["door"]


def test_an_unquoted_phone_number_keeps_its_plus(folder):
    folder.save("secrets.yaml", "phone: +393331234567\noffset: +30")
    folder.settle()
    assert dict(folder.library.secrets) == {"phone": "+393331234567", "offset": 30}


def test_a_broken_secrets_file_is_reported_without_its_content(folder, caplog):
    folder.save("door.yaml", DOOR)
    folder.save("secrets.yaml", "a: b\ncode: *hunter2")
    folder.settle()
    assert "secrets.yaml:2: " in folder.library.errors["door"]
    assert "hunter2" not in folder.library.errors["door"] + caplog.text


def test_secrets_are_hidden_in_every_spelling_and_nothing_else_is():
    secrets = Secrets({"wifi": 'pa"ss wörd', "pin": 4711, "volume": 1})
    state = {"url": "x?p=pa%22ss%20w%C3%B6rd", "json": r'"pa\"ss w\u00f6rd"', "pin": [4711, "4711"]}
    assert secrets.redact(state) == {
        "url": f"x?p={HIDDEN}",
        "json": f'"{HIDDEN}"',
        "pin": [HIDDEN, HIDDEN],
    }
    innocent = {"run_id": "01J4711A", "transitions": 1, "error": None}
    assert secrets.redact(innocent) == innocent
    assert Secrets().redact(state) is state


def test_a_restart_reads_only_the_yaml_that_changed(tmp_path, monkeypatch):
    def restart():
        read.clear()
        library = Library(tmp_path, cache=tmp_path / "cache.json")
        library.refresh()
        return library.flows

    def load_file(path, **options):
        read.append(path.stem)
        return real_load_file(path, **options)

    read, real_load_file = [], library_module.load_file
    monkeypatch.setattr(library_module, "load_file", load_file)
    for name in ("nap", "rest"):
        (tmp_path / f"{name}.yaml").write_text(NAP)
    first = restart()
    assert (restart(), read) == (first, [])
    (tmp_path / "rest.yaml").write_text("sequence: []")
    assert (restart()["rest"].flow.sequence, read) == ((), ["rest"])
    cache = tmp_path / "cache.json"
    for damaged in (cache.read_text().replace(":2}", ":9}"), cache.read_text()[:50], "[]"):
        cache.write_text(damaged)
        assert restart()["nap"] == first["nap"]
        assert "nap" in read
