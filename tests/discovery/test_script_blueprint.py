"""The script blueprint, in the real Core."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from rig.waiting import wait_until

pytestmark = [pytest.mark.full, pytest.mark.xdist_group("home_assistant")]

ECHO = """
mode: parallel
sequence:
  - delay: "{{ seconds | default(0) }}"
  - {if: "{{ fail | default(false) }}", then: {stop: The bowl is missing., error: true}}
  - {stop: done, response_variable: given}
"""


@pytest.fixture
def script(house, ripresa, instantiate):
    ripresa.write_flow("echo", ECHO)
    ripresa.start()

    def make(**inputs):
        name = instantiate("script", "start_flow.yaml", **{"flow": "echo"} | inputs).split(".")[1]
        path = f"/api/services/script/{name}?return_response"
        return lambda **fields: house.admin.rest("POST", path, fields)["service_response"]

    return make


def test_it_passes_input_and_waits_for_the_result(ripresa, script):
    call = script(wait_for_result=True)
    given = {"text": 'a "b" {{ 1 }}\n', "code": "007", "count": 2, "on": True, "none": None}
    first = call(input={"given": given, "seconds": 1}, key="breakfast")
    assert first == {
        "ok": True,
        "run_id": first["run_id"],
        "duplicate": False,
        "status": "completed",
        "result": given,
        "error": None,
    }
    # As an hour later, when the run's topic has been cleared.
    ripresa.client.publish(f"ripresa/runs/{first['run_id']}/state", retain=True)
    assert call(input={"given": given}, key="breakfast") == first | {"duplicate": True}

    failed = call(input={"fail": True})
    assert (failed["ok"], failed["status"]) == (False, "failed")
    assert failed["error"]["message"] == "The bowl is missing."
    with ThreadPoolExecutor() as pool:
        results = pool.map(lambda n: call(input={"given": {"n": n}})["result"], range(4))
    assert list(results) == [{"n": n} for n in range(4)]


def test_it_tells_of_a_refusal_and_of_a_run_that_outlasts_its_wait(house, ripresa, script):
    refused = script(flow="ecko", wait_for_result=True)()
    assert (refused["ok"], refused["error"]["code"]) == (False, "unknown_flow")
    wait_until(lambda: "Did you mean 'echo'?" in house.log, "the refusal in Core's log")
    slow = script(wait_for_result=True, timeout={"seconds": 1})(input={"seconds": 600})
    assert (slow["ok"], slow["error"]["code"]) == (False, "timeout")
    ripresa.wait_for_run(slow["run_id"], "waiting")


def test_a_start_that_is_repeated_while_ripresa_is_down_starts_one_run(ripresa, script):
    call = script()
    ripresa.kill()
    with ThreadPoolExecutor() as pool:
        response = pool.submit(call, input={"seconds": 600})
        ripresa.client.wait_for("ripresa/cmd/dispatch", count=2)
        ripresa.start()
    run_ids = ripresa.command("status", flow="echo")["run_ids"]
    assert len(run_ids) == 1
    # A machine that is too slow to start Ripresa within the script's three tries gives no ID.
    assert response.result()["run_id"] in (run_ids[0], None)
