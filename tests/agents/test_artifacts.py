import hashlib

import pytest

from ripresa.journal.artifacts import ArtifactError, Artifacts, references


def test_an_artifact_is_named_by_its_content_and_found_in_a_result(artifacts):
    reference = artifacts.put(b"hello", "text/plain", "run-1")
    sha256 = hashlib.sha256(b"hello").hexdigest()
    assert reference == {"artifact": sha256, "size_bytes": 5, "media_type": "text/plain"}
    assert artifacts.read(sha256) == b"hello"
    assert list(references({"report": reference, "other": {"artifact": "vase"}})) == [reference]


def test_a_damaged_artifact_is_refused_until_it_is_made_again(artifacts):
    sha256 = artifacts.put(b"hello", "text/plain", "run-1")["artifact"]
    artifacts.path(sha256).write_text("hullo")
    with pytest.raises(ArtifactError, match="has changed"):
        artifacts.read(sha256)
    artifacts.put(b"hello", "text/plain", "run-2")
    assert artifacts.read(sha256) == b"hello"


def test_pruning_an_old_run_spares_the_same_bytes_of_a_run_not_yet_committed(artifacts):
    sha256 = artifacts.put(b"Nobody spoke", "text/plain", "new-run")["artifact"]
    artifacts.sweep((), ())
    assert artifacts.read(sha256)
    artifacts.settle("new-run")
    artifacts.sweep((), ())
    with pytest.raises(ArtifactError, match="is missing"):
        artifacts.read(sha256)


def test_what_a_crash_left_unnamed_is_swept(artifacts, tmp_path):
    kept = artifacts.put(b"kept", "text/plain", "run-1")["artifact"]
    artifacts.put(b"never committed", "text/plain", "run-2")
    artifacts.add_to_draft("run-3", b"going on")
    artifacts.add_to_draft("run-4", b"forgotten")
    Artifacts(tmp_path / "artifacts").sweep({kept}, {"run-3"})
    assert {path.name for path in tmp_path.rglob("*") if path.is_file()} == {kept, "run-3"}
