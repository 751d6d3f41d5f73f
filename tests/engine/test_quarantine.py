"""Promise 7: an old run does only what today's set-up would allow."""

import sqlite3
from contextlib import closing

import pytest

from rig.steps import ASK, block, feed, flow, say
from ripresa.drill.devices.firmware import Tasmota
from ripresa.language import profiles
from ripresa.language.definition import load_text

NAP = "{id: nap, delay: 600}"
OLD = flow(say("a", id="first"), NAP, feed(id="feed"))


def edited_to(home, text, old=OLD):
    run = home.run_flow(old)
    home.flow("test", text)
    return run


@pytest.mark.parametrize(
    "text",
    [
        flow(say("changed, but behind it"), NAP, feed(id="feed")),
        flow(say("a"), "{delay: 5}", feed(alias="Renamed"), say("new")),
        OLD + "\nversion: v2",
    ],
)
def test_a_harmless_edit_leaves_the_run_going_on_its_pinned_definition(home, feeder, text):
    run = edited_to(home, text)
    assert home.retained(f"runs/{run}/state")["outdated"] is True
    home.restart(600)
    assert (home.status(run), feeder.portions, home.sent("log")) == ("completed", 1, ["a"])


@pytest.mark.parametrize(
    ("text", "said"),
    [
        (flow(NAP, feed(2, id="feed")), "'feed' was changed or removed"),
        (flow(NAP), "'feed' was changed or removed"),
        (flow(NAP, f"{{sequence: [{feed()}], enabled: false}}"), "'feed' was changed or removed"),
        (flow(NAP, ASK, feed()), "behind a new or stricter approval"),
    ],
)
def test_an_old_run_does_only_what_todays_flow_would_allow(home, feeder, text, said):
    run = edited_to(home, text)
    home.restart(700)
    state = home.state(run)
    assert (state["status"], feeder.feeds) == ("quarantined", 0)
    assert said in state["attention"]["message"]
    assert state["attention"]["choices"] == ["continue", "migrate", "restart", "cancel"]


def test_an_edit_made_while_the_engine_is_down_is_seen_before_the_overdue_step(home, feeder):
    run = home.run_flow(OLD)
    home.kill()
    home.flow("test", flow(NAP))
    home.restart(650)
    assert (home.cause(run), feeder.feeds) == ("definition_changed", 0)


def test_fewer_approvers_is_stricter_and_more_is_not(home):
    def guarded(names):
        return flow(f"{{approval: {{message: 'Go?', approvers: {names}}}}}", say("x"))

    run = edited_to(home, guarded(["anna", "ben", "cleo"]), old=guarded(["anna", "ben"]))
    assert home.cause(run) is None
    home.flow("test", guarded(["anna"]))
    assert home.cause(run) == "definition_changed"


def test_a_step_behind_it_counts_if_a_loop_comes_back_to_it(home):
    def looping(text):
        return flow(f"{{repeat: {{count: 2, sequence: {block(say(text), NAP)}}}}}")

    assert home.cause(edited_to(home, looping("b"), old=looping("a"))) == "definition_changed"


def test_undoing_the_edit_lifts_the_quarantine(home, feeder):
    run = edited_to(home, flow(NAP))
    home.flow("test", OLD)
    home.wait(600)
    assert (home.status(run), feeder.feeds, home.retained("attention")["count"]) == (
        "completed",
        1,
        0,
    )


def test_a_broken_file_quarantines_nothing_even_after_a_restart(home, feeder):
    run = home.run_flow(OLD)
    home.write_flow("test", "sequence: [{dealy: 5}]")
    home.restart(600)
    assert (home.status(run), "dealy" in home.retained("flows/test/state")["error"]) == (
        "completed",
        True,
    )
    assert home.command("dispatch", flow="test")["ok"]


@pytest.mark.parametrize(
    ("choice", "portions", "said"),
    [
        ("continue", 1, ["a"]),
        ("migrate", 2, ["a"]),
        ("restart", 2, ["a", "a"]),
        ("cancel", 0, ["a"]),
    ],
)
def test_each_choice_does_what_it_says(home, feeder, choice, portions, said):
    run = edited_to(
        home, flow("{variables: {new: 1}}", say("a", id="first"), NAP, feed(2, id="feed"))
    )
    assert home.resolve(run, choice)["ok"]
    home.restart(601)
    assert (feeder.portions, home.sent("log"), home.retained("attention")["count"]) == (
        portions,
        said,
        0,
    )


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        (flow("{delay: 5}", feed(2)), "no step with the id 'nap'"),
        (flow(ASK, NAP, feed(2)), "past the place of a new or stricter approval"),
        (flow(NAP, say("a", id="first"), feed(2)), "'first' is behind it, and would run again"),
        (flow(f"{{repeat: {{count: 2, sequence: [{NAP}]}}}}"), "nested differently"),
    ],
)
def test_migrate_refuses_with_the_reason_and_changes_nothing(home, feeder, text, reason):
    run = edited_to(home, text)
    before = home.state(run)
    assert reason in home.resolve(run, "migrate")["error"]["message"]
    assert home.state(run) == before


def test_a_changed_secret_ahead_quarantines_and_is_never_shown(home):
    secrets = home.flows / "secrets.yaml"
    secrets.write_text("pin: old-code")
    run = home.run_flow(flow(NAP, "{write: {topic: log, payload: !secret pin}}"))
    secrets.write_text("pin: newer-code")
    home.wait(5)
    assert home.cause(run) == "credentials_changed"
    home.resolve(run, "continue")
    home.wait(600)
    assert [sent.topic for sent in home.network.log if b"-code" in sent.payload] == ["log"]


def test_a_restored_run_is_held_asks_anew_and_doubts_its_one_shots(home, feeder):
    run = home.run_flow(flow(ASK, feed(), "{write: {topic: log, payload: ring}}"))
    first_id = home.state(run)["waiting_for"]["approval_id"]
    with (
        closing(sqlite3.connect(home.journal_path)) as live,
        closing(sqlite3.connect(":memory:")) as backup,
    ):
        live.backup(backup)
        home.approve(run)
        home.kill()
        backup.backup(live)
    home.start(restored=True)
    assert home.cause(run) == "restored"
    assert home.command("approve", approval_id=first_id)["error"]["code"] == "expired"
    home.resolve(run, "continue")
    home.approve(run)
    assert (home.cause(run), feeder.feeds, home.sent("log")) == ("in_doubt", 1, ["ring"])


def test_a_run_that_keeps_crashing_the_engine_is_quarantined_and_its_neighbour_is_not(home):
    guilty = home.run_flow(flow(NAP, mode="parallel"))
    innocent = home.dispatch("test")
    for _ in range(5):
        home.restart(rebooted=True)
    for _ in range(3):
        assert home.cause(guilty) is None
        home.restart(culprit=guilty)
    assert (home.cause(guilty), home.cause(innocent)) == ("crash_loop", None)


@pytest.mark.parametrize(
    "damage",
    [
        "UPDATE strands SET data = '{' WHERE run_id = ?",
        "UPDATE runs SET checkpoint_version = 99 WHERE id = ?",
        "UPDATE runs SET data = '[]' WHERE id = ?",
    ],
)
def test_one_unreadable_checkpoint_stays_one(home, damage):
    broken = home.run_flow(flow(NAP, mode="parallel", finally_=[say("{{ run.ending }}")]))
    sound = home.dispatch("test")
    home.kill()
    with closing(sqlite3.connect(home.journal_path)) as journal, journal:
        journal.execute(damage, [broken])
    home.restart(601)
    home.restart()
    assert (home.cause(broken), home.status(sound)) == ("checkpoint_unreadable", "completed")
    assert home.resolve(broken, "continue")["error"]["code"] == "wrong_state"
    home.resolve(broken, "cancel")
    assert (home.status(broken), home.sent("log")) == ("cancelled", ["completed", "cancelled"])


def test_a_damaged_run_shows_as_held_once_a_command_has_met_it(home):
    run = home.run_flow(flow(ASK))
    approval_id = home.state(run)["waiting_for"]["approval_id"]
    home.kill()
    with closing(sqlite3.connect(home.journal_path)) as journal, journal:
        journal.execute("UPDATE strands SET data = '{'")
    home.start()
    assert home.command("approve", approval_id=approval_id)["error"]["code"] == "wrong_state"
    assert home.cause(run) == "checkpoint_unreadable"


def pump(write):
    return flow(NAP, f"write: {{device: tasmota/pump, {write}}}")


@pytest.fixture
def upgrade(home, tmp_path, monkeypatch):
    """Restarts into a release whose Tasmota profile has another payload and one more option."""

    def upgrade(folder=tmp_path / "release"):
        text = (profiles.BUILT_IN / "tasmota.yaml").read_text()
        text = text.replace("'ON' if", "'On' if").replace("* 1000", "* 1000 + 1")
        folder.mkdir()
        (folder / "tasmota.yaml").write_text(
            text.replace("options:", "options:\n  fresh: {default: 1}").replace("32", "64")
        )
        monkeypatch.setattr(profiles, "BUILT_IN", tmp_path / "release")
        home.restart()

    return upgrade


@pytest.mark.parametrize("write", ["set: {power: on}", "set: {power: on}, for: 60"])
def test_a_release_that_changes_a_profile_quarantines_nothing(home, upgrade, write):
    device = home.add(Tasmota("pump"))
    run = home.run_flow(pump(write))
    upgrade()
    assert (home.state(run)["outdated"], home.cause(run)) == (True, None)
    home.wait(700)
    assert (home.status(run), device.count("on")) == ("completed", 1)


@pytest.mark.parametrize(
    "edited",
    [
        "set: {power: off}",
        "set: {power2: on}",
        "set: {power: on}, for: 5",
        "set: {power: on}, options: {relay: 2}",
        "set: {power: on}, confirm: false",
        "set: {power: on}, confirm: {timeout: 5}",
        "set: {power: on}, effect: once",
        "set: {power: on}, target: well",
    ],
)
def test_an_edit_to_a_write_by_profile_is_still_an_edit(home, edited):
    run = edited_to(home, pump(edited), old=pump("set: {power: on}"))
    assert home.cause(run) == "definition_changed"


def test_spelling_out_a_profiles_default_is_no_edit(home):
    edited = pump("set: {power: on}, options: {relay: 1}") + "\nversion: v2"
    assert home.cause(edited_to(home, edited, old=pump("set: {power: on}"))) is None


def test_another_spelling_of_the_write_survives_the_release_too(home, upgrade):
    old = pump("set: {power: on}, for: 60, confirm: {timeout: 30}, options: {relay: 2}")
    new = pump("options: {relay: '2'}, confirm: {timeout: 30s}, for: 1m, set: {power: true}")
    run = edited_to(home, new, old)
    upgrade()
    assert home.cause(run) is None


def test_a_migration_knows_a_finished_write_under_a_changed_profile(home, upgrade):
    home.add(Tasmota("pump"))
    toggle = "write: {device: tasmota/pump, do: toggle}"
    run = home.run_flow(flow(toggle, NAP, say("a")))
    home.wait(5)
    upgrade()
    home.flow("test", flow(NAP, toggle, say("b")))
    assert "would run again" in home.resolve(run, "migrate")["error"]["message"]


def test_a_profile_of_ones_own_is_part_of_the_set_up(home, upgrade):
    run = home.run_flow(pump("set: {power: on}"))
    upgrade(home.flows / "profiles")
    assert home.cause(run) == "definition_changed"


def test_removing_one_of_two_spellings_of_a_write_is_an_edit(home):
    plain = "write: {device: tasmota/pump, do: toggle}"
    spelled = "write: {device: tasmota/pump, do: toggle, options: {relay: 1}}"
    run = edited_to(home, flow(NAP, spelled), old=flow(NAP, plain, spelled))
    assert home.cause(run) == "definition_changed"


def test_an_edit_to_a_write_that_was_copied_from_an_export_is_an_edit(home):
    exported = load_text("test", pump("set: {power: on}")).document
    run = edited_to(home, exported.replace("/POWER", "/FAN"), old=exported)
    assert home.cause(run) == "definition_changed"


@pytest.mark.parametrize("edited", ["{wanted: 2, from_profile: a}", "{wanted: 1, from_profile: b}"])
def test_a_payload_is_compared_whole_whatever_its_keys(home, edited):
    text = flow(NAP, "write: {topic: door, payload: %s}")
    run = edited_to(home, text % edited, old=text % "{wanted: 1, from_profile: a}")
    assert home.cause(run) == "definition_changed"
