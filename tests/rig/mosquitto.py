"""A real Mosquitto on loopback, set up as the official Home Assistant add-on is."""

import getpass
import os
import shutil
import signal
import subprocess
from pathlib import Path
from urllib.parse import quote

from rig.client import Client
from rig.ports import free_port
from rig.waiting import wait_until

MAX_PACKET_BYTES = 2_000_000
_SEARCH_PATH = os.pathsep.join(
    [os.environ["PATH"], "/usr/sbin", "/usr/local/sbin", "/opt/homebrew/sbin"]
)


def _program(name):
    path = shutil.which(name, path=_SEARCH_PATH)
    assert path, f"{name} is missing: script/test installs it"
    return path


def version():
    usage = subprocess.run([_program("mosquitto"), "-h"], capture_output=True, text=True).stdout
    return usage.split()[2]


class Mosquitto:
    """`login` is (user, password); `settings` are further lines of mosquitto.conf."""

    def __init__(self, folder, *, login=None, tls=False, settings=(), port=None):
        self.folder = Path(folder)
        self.folder.mkdir(parents=True, exist_ok=True)
        self.host = "127.0.0.1"
        self.port = port or free_port()
        self.login = login
        self.certificate = self.folder / "certificate.pem" if tls else None
        self._process = None
        self._clients = []
        self._log = self.folder / "mosquitto.log"
        self._config = self.folder / "mosquitto.conf"
        lines = [
            f"user {getpass.getuser()}",
            "persistence true",
            f"persistence_location {self.folder}/",
            "max_queued_messages 8192",
            f"max_packet_size {MAX_PACKET_BYTES}",
            f"listener {self.port} {self.host}",
            *(self._require_login() if login else ["allow_anonymous true"]),
            *(self._require_tls() if tls else []),
            *settings,
        ]
        self._config.write_text("\n".join(lines) + "\n")

    def _require_login(self):
        passwords = self.folder / "passwords"
        subprocess.run(
            [_program("mosquitto_passwd"), "-b", "-c", passwords, *self.login], check=True
        )
        return ["allow_anonymous false", f"password_file {passwords}"]

    def _require_tls(self):
        key = self.folder / "key.pem"
        request = "req -x509 -nodes -days 2 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1"
        subject = ["-subj", "/CN=test broker", "-addext", f"subjectAltName=IP:{self.host}"]
        files = ["-keyout", key, "-out", self.certificate]
        subprocess.run(
            [_program("openssl"), *request.split(), *subject, *files],
            check=True,
            capture_output=True,
        )
        return [f"certfile {self.certificate}", f"keyfile {key}"]

    @property
    def url(self):
        scheme = "mqtts" if self.certificate else "mqtt"
        login = ":".join(quote(part, safe="") for part in self.login) + "@" if self.login else ""
        return f"{scheme}://{login}{self.host}:{self.port}"

    @property
    def log(self):
        return self._log.read_text()

    def start(self):
        with self._log.open("a") as log:
            starts = self.log.count(" running\n")
            self._process = subprocess.Popen(
                [_program("mosquitto"), "-c", self._config], stdout=log, stderr=log
            )

        def running():
            assert self._process.poll() is None, f"Mosquitto did not start:\n{self.log}"
            return self.log.count(" running\n") > starts

        wait_until(running, "Mosquitto to start")
        return self

    def stop(self):
        """Shut down cleanly: sessions and retained messages are saved."""
        self._end(signal.SIGTERM)

    def kill(self):
        """Crash: whatever it has not saved is gone."""
        self._end(signal.SIGKILL)

    def _end(self, signal_number):
        if self._process:
            self._process.send_signal(signal_number)
            self._process.wait()

    def client(self, *topic_filters, **options):
        """A connected client that records those topics. It is closed with the broker."""
        client = Client(
            self.host, self.port, login=self.login, certificate=self.certificate, **options
        )
        self._clients.append(client)
        for topic_filter in topic_filters:
            client.subscribe(topic_filter)
        return client

    def __enter__(self):
        return self.start()

    def __exit__(self, *_):
        for client in self._clients:
            client.close()
        self.kill()
