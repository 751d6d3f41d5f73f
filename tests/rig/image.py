"""The real Dockerfile, built and run by buildah, and handled as Supervisor handles an add-on."""

import json
import os
import shlex
import shutil
import signal
import subprocess
import tarfile
from pathlib import Path, PurePath

import yaml

from rig.built import CACHE
from rig.home_assistant_network import Network
from rig.lease_owner import Process
from rig.waiting import wait_until
from ripresa.runtime.heartbeat import read_heartbeat

ROOT = Path(__file__).parents[2]
MANIFEST = yaml.safe_load((ROOT / "config.yaml").read_text())
PREPARED = CACHE / "image"
# Nothing of the test's own Python or pip may leak into the image.
ENVIRONMENT = {"PATH": "/usr/sbin:/usr/bin:/sbin:/bin", "BUILDAH_ISOLATION": "chroot"}


class Image:
    """Built with no network: the base and the wheels come from script/setup/image."""

    def __init__(self, folder):
        assert (PREPARED / "downloaded").exists(), "Run script/setup/image first"
        storage = ["--root", folder / "storage", "--runroot", folder / "run"]
        self.buildah = ["buildah", "--storage-driver", "overlay", *storage]
        network = Network()
        with network.inside():
            self._make_base()
            self._run(
                "build",
                "--pull-never",
                "--format=docker",
                "--build-arg=PYTHON_IMAGE=localhost/base",
                f"--volume={PREPARED / 'wheels'}:/wheels:ro",
                "--tag=ripresa",
                ROOT,
            )
        network.close()
        self.config = json.loads(self._run("inspect", "--type=image", "ripresa"))["Docker"][
            "config"
        ]
        self.container = self._run(
            "from", "--pull-never", "--add-host=supervisor:127.0.0.1", "localhost/ripresa"
        )

    def _make_base(self):
        base = self._run("from", "scratch")
        self._run("add", base, PREPARED / "base.tar", "/")
        variables = [
            "PATH=/usr/local/bin:/usr/bin:/bin",
            "PIP_NO_INDEX=1",
            "PIP_FIND_LINKS=/wheels",
        ]
        self._run("config", *(f"--env={variable}" for variable in variables), base)
        self._run("commit", "--rm", "--format=docker", base, "base")

    def _run(self, *arguments):
        command = [*self.buildah, *arguments]
        done = subprocess.run(command, env=ENVIRONMENT, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout.strip()


class Addon:
    """Make it inside a house's network, where `supervisor` listens on port 80."""

    def __init__(self, image, supervisor, folder):
        self.data, self.config = folder / "data", folder / "config"
        self.options = dict(MANIFEST["options"])
        self.mounts = ["data", "config", "media", "share"]
        self.process = None
        self._image, self._supervisor, self._folder = image, supervisor, folder
        for name in self.mounts:
            (folder / name).mkdir()

    @property
    def running(self):
        return self.process is not None and self.process.popen.poll() is None

    @property
    def engine_pid(self):
        return wait_until(lambda: read_heartbeat(self.data), "the engine to take its lease")[0]

    def start(self):
        self._supervisor.renew_token()
        (self.data / "options.json").write_text(json.dumps(self.options))
        command = self._in_container(self._image.config["Cmd"])
        self.process = Process(command, self._folder / "addon.log", env=ENVIRONMENT)

    def stop(self):
        """The container's exit code."""
        os.kill(_keeper_under(self.process.pid), signal.SIGTERM)
        return self.process.popen.wait(60)

    def kill(self):
        """Every process at once, as when the container is killed."""
        keeper = _keeper_under(self.process.pid)
        os.kill(keeper, signal.SIGSTOP)
        for pid in (*_children_of(keeper), keeper):
            os.kill(pid, signal.SIGKILL)
        self.process.popen.wait(60)
        wait_until(lambda: not read_heartbeat(self.data), "the engine to die")

    def execute(self, *command):
        command = self._in_container(command)
        return subprocess.run(command, env=ENVIRONMENT, capture_output=True, text=True)

    def is_healthy(self):
        return self.execute(*self._image.config["Healthcheck"]["Test"][1:]).returncode == 0

    def back_up(self):
        archive = self._folder / "backup.tar"

        def unless_excluded(member):
            patterns = MANIFEST["backup_exclude"]
            return None if any(map(PurePath(member.name).match, patterns)) else member

        self._run_hook("backup_pre")
        with tarfile.open(archive, "w") as tar:
            for folder in (self.data, self.config):
                tar.add(folder, folder.name, filter=unless_excluded)
        self._run_hook("backup_post")
        return archive

    def restore(self, archive):
        if self.running:
            self.stop()
        shutil.rmtree(self.data)
        shutil.rmtree(self.config)
        subprocess.run(["tar", "--extract", "--file", archive], cwd=self._folder, check=True)

    def _run_hook(self, name):
        if self.running:
            done = self.execute(*shlex.split(MANIFEST[name]))
            assert done.returncode == 0, done.stderr

    def _in_container(self, command):
        volumes = [f"--volume={self._folder / name}:/{name}" for name in self.mounts]
        token = f"--env=SUPERVISOR_TOKEN={self._supervisor.token}"
        return [*self._image.buildah, "run", *volumes, token, self._image.container, "--", *command]


def _children_of(pid):
    listing = subprocess.run(["ps", "-o", "pid=", "--ppid", str(pid)], capture_output=True)
    return [int(child) for child in listing.stdout.split()]


def _keeper_under(pid):
    """buildah runs the image's command at the end of a chain of its own processes."""
    while not Path(f"/proc/{pid}/cmdline").read_bytes().split(b"\0")[0].endswith(b"python3"):
        [pid] = _children_of(pid)
    return pid
