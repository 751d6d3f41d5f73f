"""Who gets in, and what the port costs while nobody uses it."""

import gzip
import socket
import stat
from contextlib import ExitStack
from pathlib import Path
from select import select

import pytest

from rig.api import Api, fetch
from rig.ingress import PREFIX, user
from rig.waiting import wait_until
from ripresa.interfaces.panel import whereabouts
from ripresa.interfaces.panel.access import ingress_address
from ripresa.settings import Settings

OWN_PAGE = {"X-Ripresa": "1"}
AS_OWNER = {"X-Remote-User-Id": "id-of-owner", "X-Ingress-Path": PREFIX, **OWN_PAGE}
GUARDED = "sequence: [{approval: {message: Unlock?, approvers: [owner]}}]"


def test_without_the_token_there_is_only_health(engine, api):
    def has_loaded_the_server():
        return "aiohttp" in Path(f"/proc/{engine.process.pid}/maps").read_text()

    engine.write_flow("gate", GUARDED)
    engine.start()
    assert stat.S_IMODE((api.token and engine.data / "token").stat().st_mode) == 0o600
    assert fetch(engine.listen, "/health").json["connections"] == {"mqtt": True}
    assert not has_loaded_the_server()

    for headers in ({}, {"Authorization": "Bearer "}, {"Authorization": "Bearer é"}, AS_OWNER):
        for path in ("/", "/api/runs", "/api/flows"):
            answer = fetch(engine.listen, path, headers=headers)
            assert (answer.status, "gate" in answer.text) == (401, False)
        assert fetch(engine.listen, "/api/cmd/dispatch", {"flow": "gate"}, headers).status == 401
    assert has_loaded_the_server()
    assert api("cmd/dispatch", {"flow": "gate"}, **{"Sec-Fetch-Site": "cross-site"}).status == 403
    assert api("runs").json["runs"] == []
    assert "default-src 'self'" in api("runs").headers["Content-Security-Policy"]
    assert fetch(engine.listen, "/static/..%2Faccess.py").status == 404
    assert engine.stop() == 0


def test_ingress_lets_in_administrators_only(engine, ingress, api):
    def through_ingress(path, body=None, headers=OWN_PAGE):
        return fetch(ingress.origin.removeprefix("http://"), f"{PREFIX}/api/{path}", body, headers)

    ingress.users += [user("Plumber"), user("Former") | {"is_active": False}]
    engine.write_flow("gate", GUARDED)
    engine.start()
    engine.dispatch("gate")
    [question] = api("inbox").json["questions"]
    approve = {"approval_id": question["approval_id"], "by": "owner"}

    # Another add-on on the same network, with every header right.
    assert fetch(engine.listen, "/api/inbox", headers=AS_OWNER, source="127.0.0.2").status == 401
    # Another site in the owner's browser, which adds the session's cookie.
    assert through_ingress("cmd/approve", approve, {}).status == 403
    elsewhere = OWN_PAGE | {"Sec-Fetch-Site": "same-site"}
    assert through_ingress("cmd/approve", approve, elsewhere).status == 403
    for ingress.user_id in ("id-of-guest", "id-of-former", "id-of-nobody", None):
        assert through_ingress("inbox", headers=AS_OWNER).status == 403

    # Neither another administrator nor the token stands in for an approver.
    ingress.user_id = "id-of-plumber"
    assert through_ingress("inbox").json["count"] == 1
    assert through_ingress("cmd/approve", approve).json["error"]["code"] == "not_allowed"
    assert api("cmd/approve", approve).json["error"]["code"] == "not_allowed"
    ingress.user_id = "id-of-owner"
    assert through_ingress("cmd/approve", approve).json["decision"] == "approved"
    assert api(f"runs/{question['run_id']}/export").json["approvals"][0]["by"] == "Owner"


def test_clients_that_never_finish_cannot_use_up_the_engines_files(engine, api):
    engine.start()
    assert api("runs").status == 200
    host, _, port = engine.listen.rpartition(":")
    with ExitStack() as closing:
        clients = []
        for _ in range(200):
            clients.append(closing.enter_context(socket.create_connection((host, int(port)))))
            clients[-1].sendall(b"G")
        assert api("runs").status == 200
        wait_until(lambda: len(select(clients, [], [], 0)[0]) > 200 - 128, "the oldest to close")
    # Nor is a body unpacked, which would happen before anyone has asked who sent it.
    packed = gzip.compress(b"{}")
    assert api("runs/search", packed, **{"Content-Encoding": "gzip"}).status == 400


def test_only_the_addon_trusts_supervisors_address(tmp_path):
    assert ingress_address(Settings(data=tmp_path, supervisor_token="secret")) == "172.30.32.2"
    assert ingress_address(Settings(data=tmp_path)) is None


def test_a_port_that_is_taken_stops_no_flow(engine):
    engine.write_flow("quick", "sequence: [{delay: 0}]")
    (engine.data / "address").write_text(engine.listen)
    with socket.create_server(("127.0.0.1", int(engine.listen.rpartition(":")[2]))):
        engine.start()
        engine.wait_for_run(engine.dispatch("quick"), "completed")
        wait_until(lambda: "Cannot serve the panel" in engine.log, "the warning")
        assert not (engine.data / "address").exists()


@pytest.mark.parametrize("left", [b"", b"\n", bytes(65)])
def test_a_token_that_a_power_cut_spoilt_is_made_anew(tmp_path, left):
    (tmp_path / "token").write_bytes(left)
    token = whereabouts.ensure_token(tmp_path)
    assert len(token) == 64
    assert whereabouts.ensure_token(tmp_path) == token


@pytest.mark.full
@pytest.mark.xdist_group("home_assistant")
def test_roles_and_scripts_are_read_from_the_real_core(house, ripresa):
    def as_user(person):
        headers = {"X-Remote-User-Id": person.id, **OWN_PAGE}
        return fetch(ripresa.listen, "/api/session", headers=headers)

    keeper, lodger = house.add_user("Keeper", admin=True), house.add_user("Lodger")
    # This test's own requests stand for those of Supervisor.
    as_addon = {"SUPERVISOR_TOKEN": "t" * 32, "RIPRESA_SUPERVISOR_URL": f"http://{ripresa.listen}"}
    ripresa.environment |= house.environment | as_addon
    ripresa.start()
    wait_until(lambda: "Connected to Home Assistant" in ripresa.log, "Home Assistant")
    assert as_user(keeper).json["user"] == "Keeper"
    assert as_user(lodger).status == 403
    assert Api(ripresa)("flows/import", {}).status == 200
