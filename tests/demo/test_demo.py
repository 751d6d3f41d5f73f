"""`ripresa demo`, from the checkout and as people install it."""

import os
import re
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from paho.mqtt.client import MQTTv311

from rig.api import fetch
from rig.client import Client
from rig.waiting import wait_until

ROOT = Path(__file__).parents[2]
VERDICT = "Writes received: 1. Feeds: 1. Portions: 2."

# The control: a feeder with a bouncing contact, which the demo must not cover up.
WITH_A_FEEDER_THAT_FEEDS_TWICE = """
from ripresa.cli.main import main
from ripresa.drill.devices.generic import Feeder

obey = Feeder.obey
Feeder.obey = lambda *args, **kwargs: [obey(*args, **kwargs) for _ in range(2)]
main()
"""


def run(*command, **options):
    return subprocess.run(command, capture_output=True, text=True, **options)


def test_demo_feeds_the_cat_once_and_leaves_nothing_behind(tmp_path, broker):
    users_own = {"RIPRESA_BROKER": broker.url, "RIPRESA_PREFIX": "casa", "TMPDIR": str(tmp_path)}

    demo = run(sys.executable, "-m", "ripresa", "demo", cwd=tmp_path, env=os.environ | users_own)

    assert (demo.returncode, demo.stderr) == (0, "")
    assert VERDICT in demo.stdout
    engines = re.findall(r"process (\d+)", demo.stdout)
    assert len(set(engines)) == 2
    with pytest.raises(ProcessLookupError):
        os.kill(int(engines[-1]), 0)
    assert list(tmp_path.iterdir()) == []
    assert "New connection" not in broker.log


@pytest.mark.full
def test_demo_fails_if_the_feeder_acts_twice():
    demo = run(sys.executable, "-c", WITH_A_FEEDER_THAT_FEEDS_TWICE, "demo")

    assert demo.returncode == 1
    assert "should have been fed exactly once" in demo.stderr


@pytest.mark.full
def test_kept_house_takes_commands_until_interrupted(tmp_path):
    output = tmp_path / "output"
    with output.open("w") as sink:
        demo = subprocess.Popen([sys.executable, "-m", "ripresa", "demo", "--keep"], stdout=sink)
    try:
        port = wait_until(lambda: re.search(r"mosquitto_pub .* -p (\d+)", output.read_text()))[1]
        address, token = re.search(r"http://(.+)/#token=(\w+)", output.read_text()).groups()
        runs = fetch(address, "/api/runs", headers={"Authorization": f"Bearer {token}"}).json
        assert [run["status"] for run in runs["runs"]] == ["completed"]
        phone = Client("127.0.0.1", int(port), protocol=MQTTv311)
        phone.subscribe("ripresa/approvals")
        phone.publish("ripresa/flows/feed/dispatch")
        (asked,) = phone.wait_for("ripresa/approvals", lambda m: m.json["count"]).json["pending"]
        phone.publish("ripresa/cmd/approve", {"approval_id": asked["approval_id"]})
        wait_until(lambda: "home/feeder  feed" in output.read_text(), "a second feed")
        phone.close()
    finally:
        demo.send_signal(signal.SIGINT)
    assert demo.wait() == 0


def as_wheel(python, folder):
    run(python, "-m", "pip", "wheel", "--no-deps", "--wheel-dir", folder, ROOT, check=True)
    return f"{next(folder.glob('ripresa-*.whl'))}[demo]"


def as_git_url(_python, folder):
    """A repository of the tracked files as they are now, which need not be committed."""
    tracked = run("git", "ls-files", "-z", cwd=ROOT, check=True).stdout.split("\0")[:-1]
    for name in filter(lambda name: (ROOT / name).exists(), tracked):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(ROOT / name, folder / name)
    author = ["-c", "user.name=test", "-c", "user.email=test@example.invalid"]
    for step in [["init"], ["add", "."], [*author, "commit", "--no-gpg-sign", "-m", "Copy"]]:
        run("git", *step, cwd=folder, check=True)
    # Older versions of pip refuse a URL with no host.
    return f"ripresa[demo] @ git+file://localhost{folder}"


@pytest.mark.full
@pytest.mark.timeout(900)
@pytest.mark.parametrize("package", [as_wheel, as_git_url])
def test_installed_demo_runs_outside_the_checkout(tmp_path, package):
    programs = tmp_path / "venv/bin"
    run(sys.executable, "-m", "venv", programs.parent, check=True)
    requirement = package(programs / "python", tmp_path / "source")
    installation = run(programs / "pip", "install", "--no-compile", requirement)
    assert installation.returncode == 0, installation.stderr

    demo = run(programs / "ripresa", "demo", cwd=tmp_path)

    assert (demo.returncode, demo.stderr) == (0, "")
    assert VERDICT in demo.stdout
