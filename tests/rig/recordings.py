"""Recordings in the formats that doorbells and phones make."""

import io
import math
import subprocess
import wave
from array import array

import av

# File name: the codec and rate of its sound, and the codec of its picture.
FORMATS = {
    "doorbell.mp4": ("aac", 16_000, "libx264"),
    "iphone.mov": ("aac", 44_100, "libx264"),
    "voice memo.m4a": ("aac", 48_000, None),
    "whatsapp.opus": ("libopus", 48_000, None),
    "browser.webm": ("libopus", 48_000, None),
    "camera.avi": ("pcm_alaw", 8_000, "libx264"),
    "recorder.ts": ("aac", 32_000, "libx264"),
    "voicemail.mp3": ("libmp3lame", 22_050, None),
    "studio.flac": ("flac", 44_100, None),
}


def as_wav(samples, rate_hz=16_000):
    file = io.BytesIO()
    with wave.open(file, "wb") as sound:
        sound.setparams((1, 2, rate_hz, 0, "NONE", ""))
        sound.writeframes(samples)
    return file.getvalue()


def hum(*seconds):
    """A WAV that hums for the first number of seconds, is silent for the second, and so on."""
    second = array("h", (int(8000 * math.sin(n * math.pi / 20)) for n in range(16_000))).tobytes()
    parts = ((bytes(32_000) if n % 2 else second) * count for n, count in enumerate(seconds))
    return as_wav(b"".join(parts))


def speech(*sentences, pause_s=0):
    """A WAV in which espeak-ng says the sentences, with that much silence after each."""
    samples = b""
    for sentence in sentences:
        command = ["espeak-ng", "--stdout", "-v", "en-us", "-s", "140", sentence]
        spoken = subprocess.run(command, check=True, capture_output=True).stdout
        with wave.open(io.BytesIO(spoken)) as sound:
            rate_hz = sound.getframerate()
            samples += sound.readframes(len(spoken)) + bytes(2 * rate_hz * pause_s)
    return as_wav(samples, rate_hz)


def record(path, wav, like=None):
    """Saves the sound as that kind of device would. With no sound, only a picture."""
    codec, rate_hz, picture_codec = FORMATS[like or path.name]
    with av.open(path, "w") as file:
        picture = picture_codec and file.add_stream(picture_codec, 10, width=64, height=48)
        sound = wav and file.add_stream(codec, rate_hz, layout="stereo")
        if picture:
            for _ in range(10):
                file.mux(picture.encode(av.VideoFrame(64, 48, "yuv420p")))
            file.mux(picture.encode())
        if sound:
            with av.open(io.BytesIO(wav)) as original:
                for frame in original.decode():
                    file.mux(sound.encode(frame))
            file.mux(sound.encode())
    return path
