"""What the API shows and saves, on the real engine."""

import base64
import hashlib
import json
import os
import sqlite3
from concurrent.futures import ThreadPoolExecutor

from rig.showcase import MORNING
from rig.waiting import wait_until
from ripresa.journal.artifacts import FOLDER, Artifacts

ALARM = """
variables:
  code: !secret alarm_code
  encoded: "{{ code | base64_encode }}"
  room: hall
sequence:
  - approval: Disarm?
  - write: {topic: alarm/set, payload: {code: !secret alarm_code}, effect: set}
  - variables: {header: "Basic {{ encoded }}"}
  - write: {topic: alarm/log, payload: "{{ header }}", effect: set}
  - write: {topic: alarm/chime, payload: "{{ room }}", effect: set}
"""


def approve(api):
    [question] = api("inbox").json["questions"]
    assert api("cmd/approve", {"approval_id": question["approval_id"], "by": "me"}).json["ok"]
    return question


def test_the_export_tells_a_run_across_a_kill(engine, api, feeder):
    engine.write_flow("morning", MORNING)
    engine.start()
    run_id = engine.dispatch("morning", input={"portions": 3, "rained": True})
    engine.kill()
    engine.start()
    [feed, *later] = approve(api)["allows"]["steps"]
    assert feed["settings"]["write"] == {
        "topic": "home/feeder/set",
        "payload": '{"feed":3,"id":"…"}',
    }
    assert [step["name"] for step in later] == ["Open the valve"]
    engine.wait_for_run(run_id, "completed")

    record = api(f"runs/{run_id}/export").json
    assert (record["definition_version"], record["input"]["portions"]) == ("morning.v3", 3)
    assert record["definition"]["sequence"][1]["alias"] == "Feed the cat"
    assert [(one["answer"], one["by"]) for one in record["approvals"]] == [("approved", "me")]
    fed = record["ledger"][0]
    assert (fed["status"], fed["attempts"]) == ("confirmed", 1)
    assert fed["correlation_id"] in fed["evidence"]["detail"]
    step = next(one for one in record["steps"] if one["step"] == "sequence/1")
    assert (step["attempts"], step["outputs"][0]["status"]) == (1, "confirmed")
    assert [outage["clean_stop"] for outage in record["outages"]] == [False]
    assert (record["lease"]["last_advanced_in_epoch"], record["checkpoint_version"]) == (2, 1)
    page = api(f"runs/{run_id}").json
    story = [entry["what"] for entry in page["timeline"][:4]]
    assert story == ["accepted", "approval_asked", "outage", "approval_closed"]
    assert "sequence/2/else/0" not in page["path"]["entered"]


def test_no_token_secret_or_fingerprint_gets_out_even_after_the_secret_changed(engine, api):
    secret = "hunter-4711"
    (engine.flows / "secrets.yaml").write_text(f"alarm_code: {secret}")
    engine.write_flow("alarm", ALARM)
    engine.start()
    run_id = engine.dispatch("alarm")
    shown = api("inbox").text + api(f"runs/{run_id}").text
    approve(api)
    engine.wait_for_run(run_id, "completed")
    engine.stop()
    journal = sqlite3.connect(engine.data / "journal.db")
    [(question,)] = journal.execute("SELECT data FROM questions")
    [(pins,)] = journal.execute("SELECT pins FROM runs")
    journal.close()
    (engine.flows / "secrets.yaml").write_text("alarm_code: another-one")
    engine.start()

    export = api(f"runs/{run_id}/export")
    shown += export.text + api(f"runs/{run_id}").text + api("flows/open", {"flow": "alarm"}).text
    fingerprint, token = json.loads(pins)["secret:alarm_code"], json.loads(question)["token"]
    for private in (secret, base64.b64encode(secret.encode()).decode(), fingerprint, token):
        assert private not in shown
    assert export.json["ledger"][-1]["request"]["payload"] == "hall"
    assert export.json["variables"]["room"] == "hall"
    assert api("flows/open", {"flow": "secrets"}).status == 404


def test_the_editor_loses_nobodys_edit(engine, api):
    def save(flow, text, base):
        return api("flows/save", {"flow": flow, "text": text, "base": base})

    file = engine.flows / "porch.yml"
    file.write_bytes(b"\xef\xbb\xbfalias: Porch\r\nsequence: [{delay: 1}]\r\n")
    file.chmod(0o664)
    engine.start()
    opened = api("flows/open", {"flow": "porch"}).json["file"]
    assert opened["text"] == "alias: Porch\nsequence: [{delay: 1}]\n"
    [error] = api("flows/check", {"flow": "porch", "text": "sequence:\n- dealy: 1"}).json["errors"]
    assert (error["line"], "Did you mean 'delay'" in error["message"]) == (2, True)
    assert save("porch", "sequence:\n- dealy: 1", opened["version"]).status == 400

    assert save("porch", opened["text"].replace("Porch", "Veranda"), opened["version"]).json["ok"]
    assert api("flows").json["flows"][0]["title"] == "Veranda"
    for stale in (opened["version"], None):
        refused = save("porch", "sequence: [{delay: 9}]", stale)
        assert (refused.status, "-alias: Veranda" in refused.json["diff"]) == (409, True)
    for name in ("../outside", "secrets", ".hidden", "", "a\0b"):
        assert save(name, "sequence: [{delay: 1}]", None).status == 400
    assert file.read_bytes() == b"alias: Veranda\r\nsequence: [{delay: 1}]\r\n"
    assert (file.stat().st_mode & 0o777, list(engine.flows.iterdir())) == (0o664, [file])


def test_a_long_run_is_paged_and_bad_requests_are_explained(engine, api):
    engine.write_flow("child", "sequence: [{delay: 0}]")
    engine.write_flow(
        "long",
        """
        sequence:
          - run_flow: {flow: child}
          - repeat: {count: 150, sequence: [{write: {topic: lamp/set, payload: 1, effect: set}}]}
        """,
    )
    engine.start()
    run_id = engine.dispatch("long")
    engine.wait_for_run(run_id, "completed")
    page = api(f"runs/{run_id}").json
    assert page["path"]["finished"]["sequence/1/repeat/sequence/0"] == 150
    assert [child["flow"] for child in page["children"]] == ["child"]
    timeline = page["timeline"]
    assert page["earlier"]
    while page["earlier"]:
        page = api(f"runs/{run_id}?before={page['earlier']}").json
        timeline = page["timeline"] + timeline
    record = api(f"runs/{run_id}/export").json
    assert (timeline, len(record["ledger"])) == (record["history"], 150)

    artifact = Artifacts(engine.data / FOLDER).put(b"<h1>Hello</h1>", "text/html", "test")
    served = api(f"artifacts/{artifact['artifact']}")
    assert (served.text, served.headers["Content-Type"][:10]) == ("<h1>Hello</h1>", "text/plain")
    for path, body, code in [
        (f"artifacts/{hashlib.sha256().hexdigest()}", None, "not_found"),
        ("runs/%ff%00", None, "unknown_run"),
        ("runs/nothing/export", None, "unknown_run"),
        (f"runs/{run_id}?before={10**30}", None, "invalid_command"),
        ("runs?status=asleep", None, "invalid_command"),
        ("runs/search", b"[1", "invalid_command"),
        ("runs/find", b'{"run": "\\ud800"}', "invalid_command"),
        ("cmd/dispatch", {"flow": "lon"}, "unknown_flow"),
        ("cmd/dispatch", {"flow": "long", "input": {"x": "x" * 300_000}}, "too_large"),
        ("flows/import", {}, "unavailable"),
    ]:
        assert api(path, body).json["error"]["code"] == code, path


def test_a_changed_secret_stays_hidden_wherever_a_flow_put_it(engine, api):
    secrets = engine.flows / "secrets.yaml"
    secrets.write_text("code: hunter-4711")
    engine.write_flow("child", "sequence: [{stop: 'Got {{ given }}', error: true}]")
    engine.write_flow(
        "door",
        """
        variables: {code: !secret code}
        sequence:
          - write: {topic: "door/{{ code }}", payload: 1, effect: set}
          - approval: "Open with {{ code }}?"
          - run_flow: {flow: child, input: {given: "{{ code }}"}}
        """,
    )
    engine.start()
    run_id = engine.dispatch("door")
    wait_until(lambda: api("inbox").json["count"], "the question")
    approve(api)
    engine.wait_for_run(run_id, "failed")
    for later in ("code: second-code", "code: third-code"):
        engine.kill()
        secrets.write_text(later)
        engine.start()
        runs = api("runs").json["runs"]
        shown = json.dumps(runs) + "".join(api(f"runs/{r['run_id']}/export").text for r in runs)
        assert (len(runs), "Open with **secret**?" in shown) == (2, True)
        assert "hunter-4711" not in shown


def test_the_editor_follows_no_link_out_of_the_folder_or_to_the_secrets(engine, api, tmp_path):
    text, elsewhere = "sequence: [{delay: 1}]", tmp_path / "elsewhere"
    elsewhere.mkdir()
    (elsewhere / "shared.yaml").write_text(text)
    (engine.flows / "secrets.yaml").write_text("code: hunter-4711")
    (engine.flows / "shared.yaml").symlink_to(elsewhere / "shared.yaml")
    (engine.flows / "gone.yaml").symlink_to(elsewhere / "gone.yaml")
    (engine.flows / "keys.yaml").symlink_to("secrets.yaml")
    engine.start()
    assert "hunter-4711" not in api("flows/open", {"flow": "keys"}).text
    for flow in ("shared", "gone", "keys"):
        file = engine.flows / f"{flow}.yaml"
        base = hashlib.sha256(file.read_bytes()).hexdigest() if file.exists() else None
        refused = api("flows/save", {"flow": flow, "text": f"{text} # mine", "base": base})
        assert "is a link" in refused.json["error"]["message"]
    assert [file.read_text() for file in elsewhere.iterdir()] == [text]


def test_typing_in_a_long_flow_leaves_the_engine_its_threads(engine, api):
    def threads():
        return len(os.listdir(f"/proc/{engine.process.pid}/task"))

    draft = {"flow": "long", "text": "sequence:\n" + "- delay: 1\n" * 200}
    engine.start()
    api("flows/check", draft)
    before = threads()
    with ThreadPoolExecutor(6) as browser:
        checks = list(browser.map(lambda _: api("flows/check", draft), range(6)))
    assert [check.json["errors"] for check in checks] == [[]] * 6
    assert threads() <= before


def test_the_list_of_flows_has_the_next_run_and_what_does_not_load(engine, api):
    hourly = "triggers: [{trigger: cron, cron: '0 * * * *'}]\nsequence: [{delay: 0}]"
    engine.write_flow("chime", hourly)
    engine.write_flow("typo", "sequence:\n- dealy: 1")
    engine.start()
    wait_until(lambda: api("flows").json["flows"][0]["next_run_at"], "the schedule")
    chime, typo = api("flows").json["flows"]
    assert (chime["error"], typo["next_run_at"]) == (None, None)
    assert typo["error"].startswith("typo.yaml:2")
