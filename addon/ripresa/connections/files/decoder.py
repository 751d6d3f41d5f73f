"""The child that turns a recording into pieces of plain audio, cut where nobody speaks."""

import os
from array import array
from collections.abc import Iterator
from typing import IO, Any

import av

from ripresa.connections.files.audio import RATE_HZ, SAMPLE_BYTES
from ripresa.connections.files.child import Stop, hear, say, serve
from ripresa.connections.files.roots import Roots
from ripresa.connections.files.source import Source

# Whisper listens to 30 seconds at a time.
PIECE_SAMPLES = 30 * RATE_HZ
_PAUSE_SAMPLES = RATE_HZ // 5
_SEARCH_SAMPLES = 8 * RATE_HZ
# Whisper invents words for silence, so a piece that never gets louder than this is not sent.
_SILENT_PEAK = 32
# Playlists are left out: they name other files, which may lie outside file_roots.
_FORMATS = "aac,aiff,amr,asf,avi,caf,dhav,flac,flv,h264,hevc,matroska,mov,mp3,mpeg,mpegts,ogg,wav"


def _decode(file: IO[bytes], name: str) -> Iterator[bytes]:
    with av.open(
        file, "r", container_options={"format_whitelist": _FORMATS}, metadata_errors="ignore"
    ) as recording:
        if not recording.streams.audio:
            raise Stop("no_audio", f"{name} has no sound track.")
        resampler, shape, decoded = None, None, False
        for packet in recording.demux(recording.streams.audio[0]):
            try:
                frames = packet.decode()
            except av.InvalidDataError:
                # Cameras on Wi-Fi drop and garble packets. A player skips those too.
                continue
            for frame in frames:
                if not resampler or shape != (frame.format.name, frame.layout.name, frame.rate):
                    yield from _resample(resampler, None)
                    shape = (frame.format.name, frame.layout.name, frame.rate)
                    resampler = av.AudioResampler("s16", "mono", RATE_HZ)
                decoded = True
                yield from _resample(resampler, frame)
        yield from _resample(resampler, None)
        if not decoded:
            raise Stop("no_audio", f"The sound track of {name} is empty.")


def _resample(resampler: av.AudioResampler | None, frame: av.AudioFrame | None) -> Iterator[bytes]:
    for plain in resampler.resample(frame) if resampler else ():
        yield bytes(plain.planes[0])[: plain.samples * SAMPLE_BYTES]


def _pieces(chunks: Iterator[bytes], skip_samples: int) -> Iterator["array[int]"]:
    samples = array("h")
    for chunk in chunks:
        samples.frombytes(chunk[skip_samples * SAMPLE_BYTES :])
        skip_samples = max(0, skip_samples - len(chunk) // SAMPLE_BYTES)
        while len(samples) > PIECE_SAMPLES:
            pause = min(
                range(PIECE_SAMPLES - _SEARCH_SAMPLES, PIECE_SAMPLES, _PAUSE_SAMPLES),
                key=lambda start: sum(map(abs, samples[start : start + _PAUSE_SAMPLES])),
            )
            cut = pause + _PAUSE_SAMPLES // 2
            yield samples[:cut]
            del samples[:cut]
    if samples:
        yield samples


def decode(job: dict[str, Any]) -> None:
    source = Source(Roots(job["roots"]), job["file"])
    source.require_complete(job)
    if source.entries[0].is_folder:
        raise Stop("not_a_file", f"{source.path} is a folder, not a recording.")
    say(source=source.fingerprint)
    end = hear()
    with os.fdopen(source.open(source.entries[0]), "rb") as file:
        try:
            for piece in _pieces(_decode(file, job["file"]), end):
                end += len(piece)
                # Hosted services refuse a piece under a tenth of a second, which holds no word.
                silent = max(map(abs, piece)) <= _SILENT_PEAK or len(piece) < RATE_HZ // 10
                say(b"" if silent else piece.tobytes(), end=end)
        except av.FFmpegError as error:
            source.require_unchanged()
            message = f"{job['file']} is not a complete audio or video file: {error.strerror}."
            raise Stop("not_a_recording", message) from None
    source.require_unchanged()


if __name__ == "__main__":
    serve(decode)
