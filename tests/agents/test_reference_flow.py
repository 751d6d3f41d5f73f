"""flows/reference.yaml, with a real SIGKILL before, during and after each of its five parts."""

import shutil
import threading
from pathlib import Path
from types import SimpleNamespace

import pytest

from rig.disk import Disk
from rig.models import says
from rig.nas import MIB, make_file, sha256_of
from rig.waiting import wait_until

pytestmark = [pytest.mark.full, pytest.mark.xdist_group("reference_flow")]

FLOW = Path(__file__).parents[2] / "flows/reference.yaml"


@pytest.fixture(scope="module")
def night(tmp_path_factory):
    return make_file(tmp_path_factory.mktemp("camera") / "night.mp4", 48 * MIB)


@pytest.fixture
def story(home, model, nas, feeder, proxy, night, tmp_path):
    disk = Disk(tmp_path / "disk", watched=home.data)
    preload = f"{disk.environment['LD_PRELOAD']} {nas.environment['LD_PRELOAD']}"
    home.environment |= disk.environment | {"LD_PRELOAD": preload}
    home.environment["RIPRESA_FILE_ROOTS"] = f"{night.parent},{nas.folder}"
    home.broker_url = proxy.url
    shutil.copy(FLOW, home.flows)
    given = {"recording": str(night), "archive": str(nas.folder)}
    start = {"flow": "reference", "input": given, "idempotency_key": "breakfast"}

    def dispatch():
        return home.dispatch(**start)

    def question():
        return home.wait_for_run(dispatch(), "waiting", waiting_for="approval")["waiting_for"]

    def approve():
        home.send("approve", approval_id=question()["approval_id"])

    return SimpleNamespace(**locals())


def before_generate(s):
    s.disk.kill_after_next_sync()
    s.home.send("dispatch", **s.start)
    s.home.wait_for_exit()
    assert s.model.requests == []


def during_generate(s):
    s.model.replies.insert(0, says({"portions": 1}, gate=threading.Event()))
    s.dispatch()
    wait_until(lambda: s.model.requests)


def after_generate(s):
    s.nas.switch("hang_at", 0)
    run_id = s.dispatch()
    wait_until(lambda: (s.home.state(run_id) or {}).get("step") == "sequence/1")


def before_copy(s):
    s.nas.folder.rmdir()
    s.dispatch()
    s.home.client.wait_for("ripresa/runs/+/state", lambda state: "does not exist" in state.text)
    s.home.kill()
    s.nas.folder.mkdir()


def during_copy(s):
    s.nas.switch("hang_at", 40 * MIB)
    s.dispatch()
    s.home.client.wait_for("ripresa/runs/+/state", lambda state: "Copied 33.6" in state.text)
    s.home.kill()
    s.nas.heal()
    [part] = s.nas.folder.iterdir()
    assert part.suffix == ".part"


def after_copy(s):
    s.nas.switch("hang_after_publishing")
    s.dispatch()
    wait_until(s.nas.hanging)


def before_approval(s):
    after_copy(s)
    s.disk.kill_after_next_sync()
    s.nas.heal()
    s.home.wait_for_exit()


def during_approval(s):
    s.question()


def after_approval(s):
    approval_id = s.question()["approval_id"]
    s.disk.kill_after_next_sync()
    s.home.send("approve", approval_id=approval_id)
    s.home.wait_for_exit()


def before_write(s):
    send = s.proxy.stall_at(b"home/feeder/set")
    s.approve()
    send.wait()
    assert s.feeder.feeds == 0


def during_write(s):
    s.feeder.on_deed = lambda _: s.home.kill()
    s.approve()
    wait_until(lambda: s.home.process.returncode)


def after_write(s):
    s.feeder.on_deed = lambda _: s.disk.kill_after_next_sync()
    s.approve()
    s.home.wait_for_exit()


def before_verification(s):
    send = s.proxy.stall_at(b"final-check")
    s.approve()
    send.wait()


def during_verification(s):
    receive = s.feeder.receive

    def die_before_the_answer(topic, payload, qos):
        if payload == b"final-check":
            s.feeder.receive = receive
            s.home.kill()
        receive(topic, payload, qos)

    s.feeder.receive = die_before_the_answer
    s.approve()
    wait_until(lambda: s.home.process.returncode)


def after_verification(s):
    s.approve()
    s.home.wait_for_run(s.dispatch(), "completed")


PARTS = ("generate", "copy", "approval", "write", "verification")


@pytest.mark.parametrize(
    "moment", [f"{when}_{part}" for part in PARTS for when in ("before", "during", "after")]
)
def test_one_correct_result_whenever_it_is_killed(story, home, model, nas, feeder, night, moment):
    model.will(says({"portions": 2}))
    home.start()
    globals()[moment](story)
    home.kill()
    assert home.process.returncode == -9
    nas.heal()
    feeder.on_deed = lambda _: None

    home.start()

    run_id = story.dispatch()

    def completed():
        run = home.command("status", run_id=run_id)["run"]
        assert run["status"] in ("running", "waiting", "completed"), run
        if approval_id := (run["waiting_for"] or {}).get("approval_id"):
            assert feeder.feeds == 0
            home.command("approve", approval_id=approval_id)
        return run["status"] == "completed" and run

    run = wait_until(completed, "the run to complete")
    [file] = nas.folder.iterdir()
    assert run["result"] == {"portions": 2, "file": str(file), "sha256": sha256_of(night)}
    assert sha256_of(file) == run["result"]["sha256"]
    assert (feeder.feeds, feeder.portions) == (1, 2)
    # An answer that never arrived was never recorded, so that one is asked and paid for again.
    assert len(model.requests) == (2 if moment == "during_generate" else 1)


def test_with_a_real_model(llama, story, home, nas, feeder, night):
    home.environment["RIPRESA_MODEL_URL"] = llama.url
    home.start()
    question = story.question()
    home.kill()
    home.start()
    home.command("approve", approval_id=question["approval_id"])
    run = home.wait_for_run(story.dispatch(), "completed")
    assert f"Portions to serve: {feeder.portions}." in question["message"]
    assert (feeder.feeds, run["result"]["sha256"]) == (1, sha256_of(night))
    assert llama.log.count("total time =") == 1
