"""Model servers on loopback: a real llama.cpp, a real Whisper, and a scripted endpoint."""

import json
import socket
import subprocess
import threading
import urllib.request
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from rig.built import CACHE
from rig.ports import free_port
from rig.waiting import wait_until


class _Server:
    def __init__(self, name, folder, command):
        assert (CACHE / name / "installed").exists(), f"run script/setup/{name}"
        self.port = free_port()
        self._log = folder / f"{name}.log"
        with self._log.open("w") as log:
            self._process = subprocess.Popen(command(CACHE / name), stdout=log, stderr=log)

    @property
    def log(self):
        return self._log.read_text()

    def __enter__(self):
        def ready():
            assert self._process.poll() is None, self.log
            try:
                self._probe().close()
            except OSError:
                return False
            return True

        try:
            wait_until(ready, "the model to load", timeout_s=200)
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        self._process.kill()
        self._process.wait()


class Llama(_Server):
    """SmolLM2-135M-Instruct, always choosing its likeliest word."""

    def __init__(self, folder):
        options = "--host 127.0.0.1 --threads 1 --parallel 1 --ctx-size 2048 --temp 0 --no-warmup"
        super().__init__(
            "llama",
            folder,
            lambda home: [
                *(home / "server/bin/llama-server", "--model", home / "model.gguf"),
                *("--port", str(self.port), *options.split()),
            ],
        )
        self.url = f"http://127.0.0.1:{self.port}/v1"

    def _probe(self):
        direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        return direct.open(f"http://127.0.0.1:{self.port}/health")


class Whisper(_Server):
    """whisper-tiny, behind the Wyoming server that Home Assistant's add-on runs."""

    def __init__(self, folder):
        options = "--stt-library faster-whisper --local-files-only --beam-size 1 --cpu-threads 1"
        super().__init__(
            "whisper",
            folder,
            lambda home: [
                *(home / "venv/bin/python", "-m", "wyoming_faster_whisper"),
                *("--uri", f"tcp://127.0.0.1:{self.port}", "--model", home / "model"),
                *("--data-dir", folder, *options.split()),
            ],
        )
        self.url = f"tcp://127.0.0.1:{self.port}"

    def _probe(self):
        return socket.create_connection(("127.0.0.1", self.port))


@dataclass
class Reply:
    body: object = None
    status: int = 200
    headers: dict = field(default_factory=dict)
    # The reply is held back until this is set.
    gate: threading.Event | None = None


def says(text, *, finish="stop", tokens=30, gate=None, **message):
    text = text if text is None or isinstance(text, str) else json.dumps(text)
    choice = {"message": {"role": "assistant", "content": text, **message}, "finish_reason": finish}
    return Reply({"choices": [choice], "usage": {"total_tokens": tokens}}, gate=gate)


def calls(*wanted, gate=None):
    """Each is (tool name, arguments)."""
    tool_calls = [
        {"id": "x", "function": {"name": name, "arguments": json.dumps(arguments)}}
        for name, arguments in wanted
    ]
    return says(None, finish="tool_calls", tool_calls=tool_calls, gate=gate)


def hears(text, gate=None):
    return Reply({"text": text}, gate=gate)


class ScriptedModel:
    """An OpenAI-compatible endpoint that gives its replies in order, and repeats the last."""

    def __init__(self, port=0):
        self.replies = []
        # JSON bodies are parsed. Uploads stay bytes.
        self.requests = []
        self.headers = []
        model, lock = self, threading.Lock()

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self):
                body = self.rfile.read(int(self.headers["Content-Length"]))
                with lock:
                    reply = model.replies[min(len(model.requests), len(model.replies) - 1)]
                    model.headers.append(self.headers)
                    is_chat = self.path == "/v1/chat/completions"
                    model.requests.append(json.loads(body) if is_chat else body)
                if reply.gate:
                    reply.gate.wait()
                if reply.body is None:
                    return
                content = reply.body
                content = content if isinstance(content, bytes) else json.dumps(content).encode()
                self.send_response(reply.status)
                for name, value in (reply.headers | {"Content-Length": len(content)}).items():
                    self.send_header(name, value)
                try:
                    self.end_headers()
                    self.wfile.write(content)
                except ConnectionError:
                    # The test killed whoever had asked.
                    pass

            def log_message(self, *_):
                pass

        self._server = ThreadingHTTPServer(("127.0.0.1", port), Handler)
        self.url = f"http://127.0.0.1:{self._server.server_port}/v1"

    def will(self, *replies):
        self.replies += replies

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        for reply in self.replies:
            if reply.gate:
                reply.gate.set()
        self._server.shutdown()
        self._server.server_close()
