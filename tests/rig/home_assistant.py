"""A real Home Assistant Core and a real Mosquitto, alone in a network namespace."""

import fcntl
import hashlib
import json
import os
import shutil
import signal
import subprocess
import tempfile
import time
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

import aiohttp

from rig.built import CACHE
from rig.home_assistant_client import URL, Client, Refused
from rig.home_assistant_network import Network
from rig.mosquitto import Mosquitto
from rig.waiting import wait_until

INSTALL = CACHE / "home-assistant"
CONFIG = Path(__file__).with_name("home_assistant_config")
CLIENT_ID = f"{URL}/"
BROKER_PORT = 1883
BOOT_TIMEOUT_S = 240


@dataclass
class User:
    id: str
    name: str
    token: str
    client: Client


class House:
    """Everything that talks to it must be made `with house.network.inside()`."""

    url = URL

    def __init__(self, folder, configuration=""):
        """`configuration` is added to configuration.yaml."""
        self.folder = Path(folder)
        self.config = self.folder / "config"
        self._configuration = configuration
        self._process = None
        self._owned = ExitStack()

    def __enter__(self):
        shutil.copytree(_onboarded_config(), self.config)
        with (self.config / "configuration.yaml").open("a") as file:
            file.write(self._configuration)
        self.token = (self.config / "token").read_text()
        try:
            self._open(self.token)
            self.start()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        self.kill()
        self._owned.close()

    def _open(self, token):
        self.network = Network()
        self._owned.callback(self.network.close)
        with self.network.inside():
            self.broker = self._owned.enter_context(
                Mosquitto(
                    self.folder / "mosquitto", port=BROKER_PORT, settings=["set_tcp_nodelay true"]
                )
            )
            self.admin = self._client(token)

    def _client(self, token):
        with self.network.inside():
            client = Client(token)
        self._owned.callback(client.close)
        return client

    @property
    def running(self):
        return self._process is not None and self._process.poll() is None

    @property
    def log(self):
        return (self.folder / "core.log").read_text()

    @property
    def environment(self):
        """The variables that point `ripresa` at this house."""
        return {
            "RIPRESA_BROKER": self.broker.url,
            "RIPRESA_HOME_ASSISTANT": self.url,
            "RIPRESA_HOME_ASSISTANT_TOKEN": self.token,
        }

    def start(self, *, wait=True):
        """Start Core. Once it is running, its MQTT entities need a moment more to come back."""
        command = [INSTALL / "venv/bin/python", "-m", "homeassistant", "--skip-pip"]
        # Compiling Core afresh at every start would triple the time that it takes.
        environment = os.environ | {"PYTHONDONTWRITEBYTECODE": "", "TZ": "Europe/Rome"}
        with self.network.inside(), (self.folder / "core.log").open("a") as log:
            self._process = subprocess.Popen(
                ["setpriv", "--pdeathsig", "KILL", *command, "--config", self.config],
                stdout=log,
                stderr=log,
                env=environment,
            )
        if wait:
            self.wait_until_running()

    def wait_until_running(self):
        self._wait_for(lambda: self.admin.command("get_config")["state"] == "RUNNING")

    def _wait_for(self, condition):
        def holds():
            assert self.running, f"Home Assistant ended:\n{self.log}"
            time.sleep(0.1)
            try:
                return condition()
            except (aiohttp.ClientError, ConnectionError, Refused):
                return False

        return wait_until(holds, "Home Assistant to start", BOOT_TIMEOUT_S)

    def stop(self):
        """Shut Core down cleanly: it saves its states."""
        self._end(signal.SIGTERM)

    def kill(self):
        self._end(signal.SIGKILL)

    @contextmanager
    def frozen(self):
        self._process.send_signal(signal.SIGSTOP)
        try:
            yield
        finally:
            self._process.send_signal(signal.SIGCONT)

    def _end(self, signal_number):
        if self._process:
            self._process.send_signal(signal_number)
            self._process.wait()
            self.admin.hang_up()

    def call(self, action, entity_id=None, **data):
        domain, service = action.split(".")
        data |= {"entity_id": entity_id} if entity_id else {}
        return self.admin.command("call_service", domain=domain, service=service, service_data=data)

    def entity(self, entity_id):
        """The whole state object, or None."""
        try:
            return self.admin.rest("GET", f"/api/states/{entity_id}")
        except Refused:
            return None

    def state(self, entity_id):
        return (self.entity(entity_id) or {}).get("state")

    def wait_for_state(self, entity_id, state):
        wait_until(lambda: self.state(entity_id) == state, f"{entity_id} to be {state}")

    def set_state(self, entity_id, state, **attributes):
        """Report a state as a sensor would. Core forgets such an entity when it stops."""
        body = {"state": state, "attributes": attributes}
        self.admin.rest("POST", f"/api/states/{entity_id}", body)

    def listen(self, event_type):
        """A list that grows with each such event, until Core stops or the test ends."""
        return self.admin.subscribe("subscribe_events", event_type=event_type)

    def add_user(self, name, *, admin=False):
        group = "system-admin" if admin else "system-users"
        user = self.admin.command("config/auth/create", name=name, group_ids=[group])["user"]
        login = {"username": user["id"], "password": "password"}
        self.admin.command("config/auth_provider/homeassistant/create", user_id=user["id"], **login)
        client = self._client(None)
        form = {"client_id": CLIENT_ID, "handler": ["homeassistant", None], "redirect_uri": URL}
        flow = client.rest("POST", "/auth/login_flow", form)["flow_id"]
        done = client.rest("POST", f"/auth/login_flow/{flow}", {"client_id": CLIENT_ID, **login})
        _log_in(client, done["result"])
        return User(user["id"], name, client.token, client)

    def _onboard(self):
        shutil.copytree(CONFIG, self.config)
        # Left to itself, onboarding starts integrations that call out, and so do these two.
        _store(self.config, "onboarding", 4, {"done": ["core_config", "analytics", "integration"]})
        entries = [_disabled_entry(domain) for domain in ("analytics", "marketplace")]
        _store(self.config, "core.config_entries", 1, {"entries": entries})
        self._open(None)
        self.start(wait=False)
        owner = {"name": "Owner", "username": "owner", "password": "password", "language": "en"}
        owner["client_id"] = CLIENT_ID
        done = self._wait_for(lambda: self.admin.rest("POST", "/api/onboarding/users", owner))
        _log_in(self.admin, done["auth_code"])
        self.wait_until_running()
        flows = "/api/config/config_entries/flow"
        flow = self.admin.rest("POST", flows, {"handler": "mqtt"})["flow_id"]
        other = {"set_client_cert": False, "set_ca_cert": "off"}
        broker = {"broker": "127.0.0.1", "port": BROKER_PORT, "other_settings": other}
        assert self.admin.rest("POST", f"{flows}/{flow}", broker)["type"] == "create_entry"
        self.stop()
        (self.config / "token").write_text(self.admin.token)


def _log_in(client, code):
    form = {"grant_type": "authorization_code", "code": code, "client_id": CLIENT_ID}
    client.token = client.rest("POST", "/auth/token", data=form)["access_token"]
    client.token = client.command("auth/long_lived_access_token", client_name="rig", lifespan=3650)


def _store(config, key, version, data):
    (config / ".storage").mkdir(exist_ok=True)
    stored = {"version": version, "minor_version": 1, "key": key, "data": data}
    (config / ".storage" / key).write_text(json.dumps(stored))


def _disabled_entry(domain):
    names = {"entry_id": domain, "domain": domain, "title": domain}
    return names | {"version": 1, "data": {}, "source": "system", "disabled_by": "user"}


def _onboarded_config():
    """Onboarding takes a start of its own, so it is done once for each configuration."""
    assert (INSTALL / "installed").exists(), "Run script/setup/home-assistant first"
    sources = sorted(path for path in CONFIG.rglob("*") if path.is_file())
    digest = hashlib.sha256(b"".join(path.read_bytes() for path in sources)).hexdigest()
    onboarded = INSTALL / f"onboarded-{digest[:12]}"
    with (INSTALL / "onboarding.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not onboarded.exists():
            with tempfile.TemporaryDirectory(dir=INSTALL) as folder:
                house = House(folder)
                try:
                    house._onboard()
                finally:
                    house.__exit__()
                house.config.rename(onboarded)
    return onboarded
