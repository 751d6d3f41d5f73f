import asyncio
import io
import re
import shutil
import threading
import wave
from pathlib import Path

import pytest

from rig.models import Reply, ScriptedModel, hears
from rig.ports import free_port
from rig.recordings import FORMATS, hum, record, speech
from rig.waiting import eventually
from ripresa.connections.speech import speech_at
from ripresa.effects import long_work
from ripresa.effects.transcribe import TranscribeDriver

DOORBELL = Path(__file__).parents[2] / "flows/archive_the_doorbell.yaml"


@pytest.fixture
def transcribe(send, media, artifacts, model, monkeypatch):
    monkeypatch.setattr(long_work, "MAX_REST_S", 0.05)

    def transcribe(file, url=model.url):
        driver = TranscribeDriver([media], artifacts, speech_at(url, "whisper-1", None))
        return send(driver, {"file": str(file), "language": "en", "stable_for_s": 0})

    return transcribe


def save(folder, wav):
    (folder / "memo.wav").write_bytes(wav)
    return folder / "memo.wav"


def seconds_in(upload):
    with wave.open(io.BytesIO(upload[upload.index(b"RIFF") :])) as sound:
        assert (sound.getframerate(), sound.getnchannels()) == (16_000, 1)
        return sound.getnframes() / 16_000


def words(text):
    return set(re.findall(r"[a-z]+", text.lower()))


async def test_a_doorbell_clip_gives_text_and_an_artifact(transcribe, model, media, artifacts):
    model.will(hears(" Parcel for you. "))
    result = (await transcribe(record(media / "doorbell.mp4", hum(3)))).result
    assert result["text"] == "Parcel for you."
    assert artifacts.read(result["artifact"]) == b"Parcel for you."
    assert seconds_in(model.requests[0]) == pytest.approx(3, abs=0.2)


async def test_finished_pieces_are_not_redone(transcribe, model, media, artifacts):
    model.will(hears("one"), hears("lost", threading.Event()), hears("two"), hears("three"))
    sent = transcribe(save(media, hum(25, 1, 26, 1, 20)))
    await eventually(lambda: len(model.requests) == 2)
    await sent.interrupt()
    artifacts.add_to_draft(sent.effect.correlation_id, b'{"source": "torn by a power c')
    result = (await sent.again()).result
    assert (result["text"], result["duration_s"]) == ("one two three", 73)
    first, _, second, third = map(seconds_in, model.requests)
    assert 25 < first < 26 and 52 < first + second < 53, "pieces end in the pauses"
    assert first + second + third == pytest.approx(73)
    await sent.settle("confirmed")
    assert artifacts.draft(sent.effect.correlation_id) == []


async def test_a_failed_step_keeps_its_pieces_for_a_retry(transcribe, model, media):
    crash = Reply({"error": "out of memory"}, 500)
    model.will(hears("one"), crash, hears("two"), crash, crash, hears("three"))
    sent = transcribe(save(media, hum(70)))
    assert (await sent).code == "model_error"
    await sent.settle("failed")
    assert (await sent.again()).result["text"] == "one two three"


async def test_two_recordings_are_never_spliced(transcribe, model, media):
    model.will(hears("old"), hears("lost", threading.Event()), hears("new"))
    sent = transcribe(save(media, hum(40)))
    await eventually(lambda: len(model.requests) == 2)
    await sent.interrupt()
    save(media, hum(5))
    assert (await sent.again()).code == "file_changed"
    sent.effect.progress = None
    assert (await sent.again()).result["text"] == "new"


async def test_silence_is_not_given_to_a_model_to_invent_words_for(transcribe, model, media):
    assert (await transcribe(save(media, hum(0, 5)))).result["text"] == ""
    assert model.requests == []


async def test_a_long_transcript_stays_out_of_the_variables(transcribe, model, media, artifacts):
    model.will(hears("è" * 40_000))
    result = (await transcribe(save(media, hum(1)))).result
    assert result["truncated"] and len(result["text"].encode()) < 33_000
    assert artifacts.read(result["artifact"]).decode() == "è" * 40_000


async def test_what_is_no_recording_is_named_as_such(transcribe, media, tmp_path):
    mute = record(media / "mute.mp4", None, like="doorbell.mp4")
    unfinished = record(media / "doorbell.mp4", hum(3))
    unfinished.write_bytes(unfinished.read_bytes()[:2000])
    outside = save(tmp_path, hum(1))
    (media / "list.mp4").write_text("ffconcat version 1.0\nfile memo.wav\n")
    for file, code in [
        (mute, "no_audio"),
        (unfinished, "not_a_recording"),
        (media / "list.mp4", "not_a_recording"),
        (outside, "not_allowed"),
    ]:
        outcome = await transcribe(file)
        assert outcome.code == code and str(file) in outcome.message


async def test_a_server_that_boots_after_us_or_is_busy_is_waited_for(transcribe, media):
    port = free_port()
    sent = transcribe(save(media, hum(1)), f"http://127.0.0.1:{port}")
    await sent.noted("cannot be reached")
    late = ScriptedModel(port)
    late.will(Reply({"error": "slow down"}, 429, {"Retry-After": "0.1"}), hears("hello"))
    with late:
        assert (await sent).result["text"] == "hello"


async def test_a_wyoming_server_that_hangs_up_may_be_tried_again(transcribe, media):
    async with await asyncio.start_server(lambda _, out: out.close(), "127.0.0.1") as server:
        url = f"tcp://127.0.0.1:{server.sockets[0].getsockname()[1]}"
        outcome = await transcribe(save(media, hum(1)), url)
    assert (outcome.code, outcome.transient) == ("model_error", True)


@pytest.mark.full
@pytest.mark.xdist_group("whisper")
@pytest.mark.parametrize("name", FORMATS)
async def test_a_real_whisper_understands_what_devices_record(whisper, transcribe, media, name):
    clip = record(media / name, speech("Hello. Please open the door."))
    assert {"hello", "open", "door"} <= words((await transcribe(clip, whisper.url)).result["text"])


@pytest.mark.full
@pytest.mark.xdist_group("whisper")
async def test_a_real_whisper_takes_a_long_recording_in_pieces(whisper, transcribe, media):
    memo = save(media, speech("Please open the window.", "Thank you very much.", pause_s=29))
    sent = transcribe(memo, whisper.url)
    text = (await sent).result["text"].lower()
    assert text.index("window") < text.index("thank you")
    assert len(sent.notes) >= 3


@pytest.mark.full
@pytest.mark.xdist_group("whisper")
def test_the_doorbell_example_with_a_real_whisper(whisper, home, media, nas):
    visit = record(media / "doorbell.mp4", speech("Hello. Please open the door."))
    mute = record(media / "mute.mp4", None, like="doorbell.mp4")
    shutil.copy(DOORBELL, home.flows)
    home.environment["RIPRESA_SPEECH_URL"] = whisper.url
    home.start()
    for clip in (visit, mute):
        given = {"clip": str(clip), "archive": str(nas.folder)}
        home.wait_for_run(home.dispatch("archive_the_doorbell", input=given), "completed")
    assert nas.names() == ["doorbell.mp4", "doorbell.mp4.txt", "mute.mp4"]
    assert "open the door" in (nas.folder / "doorbell.mp4.txt").read_text()
