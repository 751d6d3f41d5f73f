import time
from email.utils import formatdate

import pytest

from rig.models import Reply, says
from rig.ports import free_port
from ripresa.connections.chat import OpenAiChat
from ripresa.connections.endpoint import HttpEndpoint
from ripresa.effects.generate import GenerateDriver
from ripresa.language.structure import as_schema

VISIT = as_schema(
    {
        "visitor": {"selector": {"select": {"options": ["courier", "friend"]}}, "required": True},
        "parcels": {"selector": {"number": {"min": 0, "max": 9}}},
    }
)


@pytest.fixture
def generate(send, artifacts, model):
    drivers = {}

    def generate(url=model.url, **request):
        chat = OpenAiChat(HttpEndpoint(url, "sk-secret"))
        driver = drivers.setdefault(url, GenerateDriver(artifacts, chat, "small", None))
        messages = [{"role": "user", "content": "Who rang?"}]
        defaults = {"model": None, "max_tokens": 50, "schema": None, "tools": [], "attach": []}
        return send(driver, {"messages": messages, "hint": ""} | defaults | request)

    return generate


@pytest.mark.parametrize(
    "text",
    [
        '{"visitor": "courier", "parcels": 2}',
        '```json\n{"visitor": "courier", "parcels": 2.0}\n```',
        '<think>A van.</think>\n{"visitor": "courier", "parcels": 2}',
    ],
)
async def test_an_answer_is_validated_and_stored(generate, model, artifacts, text):
    model.will(says(text, tokens=41))
    outcome = await generate(schema=VISIT)
    assert (outcome.result["data"], outcome.tokens) == ({"visitor": "courier", "parcels": 2}, 41)
    assert artifacts.read(outcome.result["artifact"]) == b'{"visitor": "courier", "parcels": 2}'
    assert model.requests[0]["response_format"]["json_schema"]["schema"] == VISIT
    assert model.requests[0]["model"] == "small"
    assert model.headers[0]["Authorization"] == "Bearer sk-secret"


@pytest.mark.parametrize(
    ("reply", "code", "words"),
    [
        (says('{"visitor": "friend"}', finish="length"), "cut_off", "50 tokens"),
        (says("A courier."), "invalid_output", "not valid JSON"),
        (says(None), "invalid_output", "empty"),
        (says({"parcels": 1}), "invalid_output", "'visitor' is missing"),
        (says({"visitor": "fox"}), "invalid_output", "must be one of"),
        (says({"visitor": "friend", "parcels": True}), "invalid_output", "type number"),
        (says({"visitor": "friend", "parcels": 10}), "invalid_output", "at most 9"),
        (says({"visitor": "friend", "unlock": 1}), "invalid_output", "'unlock' is not allowed"),
        (says('{"visitor": "friend", "parcels": NaN}'), "invalid_output", "not valid JSON"),
        (says("[" * 100_000), "invalid_output", "not valid JSON"),
        (Reply(b"<html>Router login</html>"), "model_error", "Is the URL right?"),
        (Reply({"choices": []}), "model_error", "did not answer as a chat model"),
        (Reply(b" " * (5 << 20)), "model_error", "sent more than"),
        (Reply({"error": "out of memory"}, 500), "model_error", "out of memory"),
        (Reply(None), "model_error", "did not answer"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
async def test_a_bad_answer_may_be_asked_for_again(generate, model, reply, code, words):
    model.will(reply)
    outcome = await generate(schema=VISIT)
    assert (outcome.kind, outcome.code, outcome.transient) == ("failed", code, True)
    assert words in outcome.message
    assert len(model.requests) == 1, "only the engine repeats a call"


@pytest.mark.parametrize(
    ("reply", "code"),
    [
        (Reply({"error": {"message": "Wrong key: sk-secret"}}, 401), "not_authorized"),
        (Reply({"error": {"code": "insufficient_quota"}}, 429), "model_error"),
        (Reply({}, 307, {"Location": "/v1/chat/completions"}), "model_error"),
    ],
)
async def test_a_refusal_is_final_free_and_keeps_the_key_secret(generate, model, reply, code):
    model.will(reply)
    outcome = await generate()
    assert (outcome.code, outcome.transient, outcome.tokens) == (code, False, 0)
    assert "sk-secret" not in outcome.message and len(model.requests) == 1


@pytest.mark.parametrize("as_date", [False, True])
async def test_retry_after_holds_back_every_run(generate, model, as_date):
    header = formatdate(time.time() + 3600, usegmt=True) if as_date else "3600"
    model.will(Reply({"error": "slow down"}, 429, {"Retry-After": header}))
    for _ in range(2):
        outcome = await generate()
        assert outcome.kind == "not_sent" and 3000 < outcome.retry_after_s <= 3600
    assert len(model.requests) == 1


async def test_a_server_that_stays_down_costs_nothing_and_alerts_once(generate):
    sent = generate(f"http://127.0.0.1:{free_port()}")
    outcomes = [await sent] + [await sent.again() for _ in range(12)]
    assert {(outcome.kind, outcome.tokens) for outcome in outcomes} == {("not_sent", 0)}
    assert sum(note.alert for note in sent.notes) == 1 and not sent.notes[0].alert


async def test_a_server_that_wants_the_newer_limit_key_gets_it(generate, model):
    model.will(Reply({"error": {"message": "Use 'max_completion_tokens'."}}, 400), says("Anna"))
    assert (await generate()).result["text"] == "Anna"
    assert model.requests[1]["max_completion_tokens"] == 50


async def test_an_attachment_is_verified_before_the_model_sees_it(generate, model, artifacts):
    model.will(says("A courier"))
    sha256 = artifacts.put(b"Parcel for you", "text/plain", "run-0")["artifact"]
    await generate(attach=[sha256])
    artifacts.path(sha256).unlink()
    assert (await generate(attach=[sha256])).code == "file_changed"
    [request] = model.requests
    assert request["messages"][0]["content"] == "Who rang?\n\nParcel for you"
