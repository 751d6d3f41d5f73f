import asyncio
import contextlib
import os
import shutil
import subprocess

import pytest

from rig.nas import MIB, make_file, sha256_of
from rig.waiting import eventually
from ripresa.connections.files import roots, worker
from ripresa.connections.files.child import Stop
from ripresa.connections.files.source import Source
from ripresa.effects import copy as copy_module
from ripresa.effects import file_work, long_work
from ripresa.effects.copy import CopyDriver


@pytest.fixture
def journal():
    """While it is cleared, nothing that the driver reports reaches the disk."""
    writable = asyncio.Event()
    writable.set()
    return writable


@pytest.fixture
def copy(send, media, nas, artifacts, journal, tmp_path, monkeypatch):
    monkeypatch.setattr(long_work, "ALERT_AFTER_S", 0)
    monkeypatch.setattr(long_work, "MAX_REST_S", 0.05)
    monkeypatch.setattr(file_work, "MIN_REST_S", 0.05)
    monkeypatch.setattr(copy_module, "NOTE_EVERY_S", 0)
    driver = CopyDriver([media, nas.folder], tmp_path, artifacts, journal.wait)

    def copy(source, to, **options):
        defaults = {"move": False, "overwrite": False, "stable_for_s": 0, "require_mount": True}
        source = source if isinstance(source, dict) else str(source)
        return send(driver, {"from": source, "to": str(to)} | defaults | options)

    return copy


@pytest.fixture
def clip(media):
    return make_file(media / "clip.mp4", 3 * MIB + 17)


@pytest.fixture
def album(media):
    names = ["a.jpg", "Città è bella.jpg", "2027/b.jpg", os.fsdecode(b"2027/latin\xe9.jpg")]
    for seed, name in enumerate(names):
        make_file(media / "album" / name, 1000 * seed, seed)
    (media / "album/empty").mkdir()
    return media / "album"


def tree(folder):
    return {p.relative_to(folder): p.is_file() and sha256_of(p) for p in folder.rglob("*")}


async def stopped_half_way(copy, nas, source, to):
    nas.switch("hang_at", 36 * MIB)
    sent = copy(source, to)
    await eventually(lambda: nas.hanging() and (sent.effect.progress or {}).get("synced_bytes"))
    await sent.interrupt()
    nas.heal()
    return sent


@pytest.mark.parametrize("to", ["door/2027/clip.mp4", "door/2027/"])
async def test_a_clip_arrives_with_its_hash_and_date(copy, clip, nas, to):
    clip.chmod(0o600)
    outcome = await copy(clip, f"{nas.folder}/{to}")
    arrived = nas.folder / "door/2027/clip.mp4"
    assert outcome.result["path"] == str(arrived)
    assert outcome.result["sha256"] == sha256_of(arrived) == sha256_of(clip)
    assert arrived.stat().st_mtime_ns == clip.stat().st_mtime_ns
    assert arrived.stat().st_mode & 0o077 == 0
    assert nas.names() == ["door", "door/2027", "door/2027/clip.mp4"]


async def test_a_folder_arrives_whole_and_its_hash_is_that_of_sha256sum(copy, album, nas):
    outcome = await copy(album, nas.folder / "backup")
    assert tree(nas.folder / "backup") == tree(album)
    listing = "find . -type f -printf '%P\\0' | LC_ALL=C sort -z | xargs -0 sha256sum | sha256sum"
    expected = subprocess.check_output(listing, shell=True, cwd=album, text=True).split()[0]
    assert (outcome.result["sha256"], outcome.result["files"]) == (expected, 4)


async def test_a_second_backup_adds_only_what_is_new(copy, album, nas):
    await copy(album, nas.folder)
    make_file(album / "new/c.jpg", 777)
    assert (await copy(album, nas.folder)).result["written_bytes"] == 777
    assert tree(nas.folder) == tree(album)


async def test_a_copy_resumes_from_its_synced_offset_and_distrusts_the_rest(copy, media, nas):
    film = make_file(media / "film.mkv", 40 * MIB)
    sent = await stopped_half_way(copy, nas, film, nas.folder)
    [part] = nas.folder.iterdir()
    assert part.name != film.name
    with part.open("r+b") as file:
        file.seek(33 * MIB)
        file.write(b"what a power cut leaves")
    assert (await sent.again()).result["written_bytes"] == 8 * MIB
    assert tree(nas.folder) == tree(media)
    assert "Copied 33.6 of 41.9 MB." in [note.note for note in sent.notes]


async def test_a_folder_resumes_in_the_middle_of_a_file(copy, album, nas):
    make_file(album / "film.mkv", 40 * MIB)
    sent = await stopped_half_way(copy, nas, album, nas.folder / "album")
    assert not (nas.folder / "album").exists()
    assert (await sent.again()).result["written_bytes"] == 8 * MIB
    assert tree(nas.folder) == tree(album.parent)


@pytest.mark.parametrize("change", [os.remove, lambda path: make_file(path, 40 * MIB, seed=1)])
async def test_a_source_that_changed_during_the_outage_is_not_spliced(copy, media, nas, change):
    film = make_file(media / "film.mkv", 40 * MIB)
    sent = await stopped_half_way(copy, nas, film, nas.folder)
    change(film)
    assert (await sent.again()).code == "file_changed"
    await sent.settle("cancelled")
    assert nas.names() == []


async def test_a_copy_that_finished_unrecorded_is_recognised(copy, clip, nas):
    nas.switch("hang_after_publishing")
    sent = copy(clip, nas.folder)
    await eventually(nas.hanging)
    await sent.interrupt()
    nas.heal()
    result = (await sent.again()).result
    assert (result["sha256"], result["written_bytes"]) == (sha256_of(clip), 0)
    assert nas.names() == ["clip.mp4"]


async def test_nothing_is_overwritten_unless_asked(copy, album, nas):
    precious = make_file(nas.folder / "2027/b.jpg", 2000, seed=9)
    before = tree(nas.folder)
    outcome = await copy(album, nas.folder, move=True)
    assert (outcome.code, tree(nas.folder)) == ("exists", before)
    assert str(precious) in outcome.message
    await copy(album, nas.folder, overwrite=True)
    assert tree(nas.folder) == tree(album)


async def test_a_file_that_appears_during_the_copy_is_not_overwritten(copy, clip, nas):
    nas.switch("hang_at", MIB)
    sent = copy(clip, nas.folder)
    await eventually(nas.hanging)
    (nas.folder / "clip.mp4").write_text("someone else's")
    nas.heal()
    assert (await sent).code == "exists"
    assert (nas.folder / "clip.mp4").read_text() == "someone else's"


async def test_a_move_keeps_its_source_when_the_copy_reads_back_wrong(copy, clip, nas):
    sha256 = sha256_of(clip)
    nas.switch("flip_at", MIB)
    sent = copy(clip, nas.folder, move=True)
    outcome = await sent
    assert (outcome.code, outcome.transient) == ("corrupt", True)
    assert clip.exists() and nas.names() == []
    await sent.again()
    assert sha256_of(nas.folder / "clip.mp4") == sha256 and not clip.exists()


async def test_a_move_deletes_nothing_until_the_journal_knows(copy, clip, nas, journal):
    journal.clear()
    sent = copy(clip, nas.folder, move=True)
    await sent.noted("Removing the source")
    await sent.interrupt()
    assert clip.exists()
    (nas.folder / "clip.mp4").write_text("damaged during the outage")
    assert (await sent.again()).code == "file_changed"
    assert clip.exists()


@pytest.mark.parametrize("what", ["clip", "album"])
async def test_a_move_cut_off_while_deleting_is_finished(copy, media, nas, request, what):
    source = request.getfixturevalue(what)
    before = tree(media)
    nas.switch("hang_after_deleting")
    sent = copy(source, f"{nas.folder}/", move=True)
    await eventually(nas.hanging)
    await sent.interrupt()
    nas.heal()
    assert (await sent.again()).result["files"] == sum(map(bool, before.values()))
    assert (tree(nas.folder), tree(media)) == (before, {})


async def test_a_clip_that_is_still_being_recorded_is_waited_for(copy, media, nas):
    clip = media / "clip.mp4"
    sent = copy(clip, nas.folder, stable_for_s=3600)
    await sent.noted("to be complete")
    await sent.interrupt()
    clip.write_text("the first second")
    sent.notes.clear()
    await sent.again().noted("to be complete")
    await sent.interrupt()
    assert nas.names() == []


async def test_a_clip_that_grows_during_the_copy_is_copied_again(copy, clip, nas):
    nas.switch("hang_at", MIB)
    sent = copy(clip, nas.folder, stable_for_s=0.05)
    await eventually(nas.hanging)
    with clip.open("ab") as file:
        file.write(b"the last second")
    nas.heal()
    assert (await sent).result["sha256"] == sha256_of(clip) == sha256_of(nas.folder / "clip.mp4")


async def test_a_move_waits_for_a_camera_that_pauses_with_its_file_open(copy, media, nas):
    with (media / "clip.mp4").open("wb", buffering=0) as recording:
        recording.write(b"the first second, ")
        sent = copy(media / "clip.mp4", nas.folder, move=True)
        await eventually(lambda: sent.notes)
        assert "still open for writing" in sent.notes[0].note
        recording.write(b"and the last")
    await sent
    assert (nas.folder / "clip.mp4").read_text() == "the first second, and the last"


@pytest.mark.parametrize("move", [False, True])
def test_a_move_does_not_trust_the_clock_of_the_share_that_it_empties(clip, media, move):
    source = Source(roots.Roots([media]), str(clip))
    source.entries[0].changed_s -= 3600
    job = {"note": {}, "stable_for_s": 5, "seen": None, "move": move}
    with pytest.raises(Stop, match="to be complete") if move else contextlib.nullcontext():
        source.require_complete(job)
    source.require_complete(job | {"seen": source.fingerprint})


async def test_names_that_a_share_cannot_tell_apart_are_refused(copy, album, nas):
    make_file(album / "A.JPG", 10)
    assert (await copy(album, nas.folder / "exact")).result["files"] == 5
    # As an SMB share does, it answers to the temporary name in capitals too.
    (nas.folder / ".RIPRESA-RUN-2.PART").symlink_to(".ripresa-run-2.part")
    outcome = await copy(album, nas.folder / "careless", move=True)
    assert outcome.code == "exists" and "A.JPG" in outcome.message
    assert tree(album) == tree(nas.folder / "exact")


@pytest.mark.parametrize("left_there", [None, [], ["recordings-that-missed-the-nas.mp4"]])
async def test_report_35_an_unmounted_nas_never_fills_the_local_disk(copy, clip, media, left_there):
    if left_there is not None:
        (media / "nas").mkdir()
        for name in left_there:
            (media / "nas" / name).touch()
    before = tree(media)
    sent = copy(clip, media / "nas/door/clip.mp4")
    assert (await sent.noted("is not mounted")).alert
    await sent.interrupt()
    assert tree(media) == before


async def test_report_36_a_copy_waits_for_a_late_nas_and_alerts_once(copy, clip, nas):
    shutil.rmtree(nas.folder)
    sent = copy(clip, nas.folder / "clip.mp4")
    await sent.noted("does not exist")
    await sent.interrupt()
    sent.again()
    await eventually(lambda: len(sent.notes) == 2)
    nas.folder.mkdir()
    assert (await sent).kind == "done"
    assert sum(note.alert for note in sent.notes) == 1


async def test_require_mount_can_name_the_mount_point_or_allow_a_local_copy(copy, clip, media, nas):
    assert (await copy(clip, media / "kept/", require_mount=False)).kind == "done"
    assert (await copy(clip, nas.folder, require_mount="/dev/shm")).kind == "done"
    sent = copy(clip, nas.folder / "other.mp4", require_mount=str(nas.folder))
    await sent.noted(f"{nas.folder} is not mounted")
    await sent.interrupt()


def test_a_network_share_is_known_by_its_kind_of_filesystem(nas, monkeypatch):
    device = nas.folder.stat().st_dev
    assert not roots.is_share.__wrapped__(device)
    monkeypatch.setattr(roots, "_NETWORK_FILESYSTEMS", {"tmpfs"})
    assert roots.is_share.__wrapped__(device)


async def test_what_cannot_fit_is_refused_before_it_fills_the_nas(copy, clip, nas):
    os.truncate(clip, 2 * shutil.disk_usage(nas.folder).total)
    assert ((await copy(clip, nas.folder)).code, nas.names()) == ("no_space", [])


async def test_a_nas_that_drops_out_is_waited_for(copy, clip, nas):
    nas.switch("fail_at", MIB)
    sent = copy(clip, nas.folder)
    await sent.noted("Input/output error")
    nas.heal()
    assert (await sent).result["sha256"] == sha256_of(nas.folder / "clip.mp4")


async def test_a_hung_nas_gets_two_workers_and_stalls_no_other(copy, clip, media, nas, monkeypatch):
    nas.switch("hang_at")
    with monkeypatch.context() as patch:
        patch.setattr(worker, "SILENCE_S", 0.05)
        stuck = [copy(clip, nas.folder / f"{number}.mp4") for number in range(3)]
        assert (await stuck[0].noted("stopped answering")).alert
    await stuck[2].noted("Waiting for other work")
    assert (await copy(clip, media / "local/clip.mp4", require_mount=False)).kind == "done"
    assert not any(sent.ended for sent in stuck)
    nas.heal()
    assert [(await sent).kind for sent in stuck] == ["done"] * 3


async def test_nothing_outside_the_roots_is_read_or_written(copy, clip, album, media, tmp_path):
    private = make_file(tmp_path / "media-private/diary.txt", 10).parent
    (media / "door").symlink_to(private)
    (media / "diary.txt").symlink_to(private / "diary.txt")
    (album / "diary.txt").symlink_to(private / "diary.txt")
    before = tree(tmp_path)
    for source, to in [
        (private / "diary.txt", media / "out"),
        (f"{media}/../media-private/diary.txt", media / "out"),
        (media / "diary.txt", media / "out"),
        (album, media / "out"),
        (clip, media / "door/clip.mp4"),
        (clip, media / "diary.txt"),
        (clip, "clip.mp4"),
        (clip, f"{media}/a\0b"),
        (clip, clip),
        (media, media / "out"),
        ({"artifact": "../../diary.txt", "media_type": "text/plain"}, media / "out"),
    ]:
        outcome = await copy(source, to, require_mount=False, overwrite=True, move=True)
        assert outcome.code == "not_allowed", (source, to, outcome)
    assert tree(tmp_path) == before


async def test_moving_a_link_leaves_the_file_that_it_leads_to(copy, clip, media, nas):
    (media / "latest.mp4").symlink_to(clip)
    await copy(media / "latest.mp4", nas.folder, move=True)
    assert sha256_of(nas.folder / "latest.mp4") == sha256_of(clip)
    assert list(media.iterdir()) == [clip]


async def test_a_pipe_is_refused_rather_than_waited_on(copy, album, nas):
    os.mkfifo(album / "stream")
    assert (await copy(album, nas.folder)).code == "not_a_file"


async def test_an_artifact_is_verified_as_it_is_copied(copy, artifacts, nas):
    transcript = artifacts.put(b"Parcel for you", "text/plain", "run-0")
    await copy(transcript, nas.folder / "clip.txt", move=True)
    assert (nas.folder / "clip.txt").read_text() == "Parcel for you"
    artifacts.path(transcript["artifact"]).write_text("Parcel for me!")
    sent = copy(transcript, nas.folder / "again.txt")
    assert (await sent).code == "file_changed"
    await sent.settle("cancelled")
    assert nas.names() == ["clip.txt"]
