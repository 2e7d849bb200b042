"""Step 9: a report's audio of each system's worst clips, and its spectrograms of a typical one."""

import base64
import io
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from statistics import fmean
from typing import NamedTuple

import numpy as np
import soundfile

from benchmarks.execution import Workers
from benchmarks.metrics.spatial import renderer_digest
from benchmarks.run.embeddings import Excerpt
from immersiveflow.core.audio import RATE, Audio, load
from immersiveflow.core.cache import Cache
from immersiveflow.core.dataset import Clip
from immersiveflow.core.digest import code_digest, digest
from immersiveflow.core.metric import Quantity
from immersiveflow.core.results import REFERENCE, Audition, Results, Spectrograms
from reports import scales

_MAX_WORST, _MAX_PLAYERS = 3, 24
_CLIPS_FOR_EACH_WORST = 8
_FFT = 4096


class _Standing(NamedTuple):
    """How one clip fared. The worst speaker decides, since a mean would hide one that failed."""

    badness: float
    mean_badness: float
    speaker: str
    value: float


def _text(content: io.BytesIO) -> str:
    return base64.b64encode(content.getvalue()).decode()


def _mp3s(excerpts: Mapping[str, Excerpt]) -> dict[str, str]:
    """Render each excerpt for headphones, at one loudness and unclipped. MP3 is what every browser plays."""
    from listening_test.binaural import binaural
    from listening_test.stimuli import headroom_db, matched

    heard = {name: matched(load(binaural(excerpt.load())))[0] for name, excerpt in excerpts.items()}
    gain = 10 ** (min(map(headroom_db, heard.values())) / 20)
    files = {name: io.BytesIO() for name in heard}
    for name, file in files.items():
        samples = gain * heard[name].samples.T
        soundfile.write(file, samples, RATE, format="MP3", bitrate_mode="CONSTANT", compression_level=0.45)
    return {name: _text(file) for name, file in files.items()}


def _log_mel_png(audio: Audio) -> str:
    """Draw the channels' spectrograms, one above the other, on the fixed scale of `reports.scales`."""
    from PIL import Image

    from immersiveflow.core.stft import transform

    mel = scales.mel(np.fft.rfftfreq(_FFT, 1 / RATE)) * (scales.MEL_BANDS + 1)
    bands = np.maximum(1 - np.abs(mel[:, None] - np.arange(scales.MEL_BANDS, 0, -1)), 0).astype(np.float32)
    window = np.hanning(_FFT).astype(np.float32)
    padded = audio.read(-_FFT // 2, audio.frames + _FFT // 2)
    power = np.concatenate([(np.abs(transform(row, window, _FFT // 2)) ** 2 @ bands).T for row in padded])
    level_db = 10 * np.log10(power * (2 / _FFT / np.square(window).sum()) + 1e-20)
    image = Image.fromarray(
        np.interp(level_db, scales.LEVEL_RANGE_DB, (0, len(scales.LEVELS) - 1)).round().astype(np.uint8)
    )
    image.putpalette(scales.LEVELS.tobytes())
    image.save(file := io.BytesIO(), "PNG")
    return _text(file)


def _png(excerpts: Mapping[str, Excerpt]) -> dict[str, str]:
    return {name: _log_mel_png(excerpt.load()) for name, excerpt in excerpts.items()}


def _kept(
    make: Callable[[Mapping[str, Excerpt]], dict[str, str]], of: Mapping[str, Excerpt], cache: Cache
) -> dict[str, str]:
    code = (code_digest(__file__, scales.__file__), renderer_digest("stimuli.py"))
    key = digest(code, make.__name__, [(name, excerpt.key) for name, excerpt in of.items()])
    return cache.keep("media", key, partial(make, of))


def _by_clip(
    results: Results, clips: Sequence[Clip]
) -> tuple[Quantity | None, dict[str, dict[Clip, _Standing]]]:
    """Return the first quantity that scores each clip, and how each system stands by it on each of these."""
    known = {(clip.song, clip.number): clip for clip in clips}
    for quantity in sorted(results.quantities, key=lambda quantity: not quantity.ranks):
        sign = -1 if quantity.higher_is_better else 1
        found: dict[tuple[str, Clip], list[tuple[float, str, float]]] = defaultdict(list)
        for s in results.scores if quantity.higher_is_better is not None else ():
            counts = s.metric == quantity.name and s.channel != "LFE" and s.status != "silent_reference"
            if counts and s.value is not None and s.clip is not None and (s.song, s.clip) in known:
                found[s.system, known[s.song, s.clip]].append((sign * s.value, s.channel, s.value))
        standings: dict[str, dict[Clip, _Standing]] = defaultdict(dict)
        for (system, clip), speakers in found.items():
            badness, speaker, value = max(speakers)
            standings[system][clip] = _Standing(badness, fmean(row[0] for row in speakers), speaker, value)
        if standings:
            return quantity, standings
    return None, {}


def _worst(standings: Mapping[Clip, _Standing], count: int) -> list[Clip]:
    """Return the worst clip of each of the worst songs."""
    of_song: dict[str, Clip] = {}
    for clip in sorted(standings, key=standings.__getitem__, reverse=True):
        of_song.setdefault(clip.song, clip)
    return list(of_song.values())[:count]


def with_media(
    results: Results,
    references: Mapping[Clip, Excerpt],
    every_output: Mapping[str, Mapping[Clip, Excerpt]],
    workers: Workers,
) -> Results:
    """Add the audio and the spectrograms of the systems that are not controls, on clips that all have."""
    outputs = {system: clips for system, clips in every_output.items() if system in results.ranked}
    clips = [clip for clip in references if all(clip in excerpts for excerpts in outputs.values())]
    if not outputs or not clips:
        return results
    quantity, standings = _by_clip(results, clips)
    count = max(min(_MAX_WORST, _MAX_PLAYERS // len(outputs), len(clips) // _CLIPS_FOR_EACH_WORST), 1)
    worst: dict[Clip, dict[str, _Standing]] = defaultdict(dict)
    means: dict[Clip, list[float]] = defaultdict(list)
    for system in filter(standings.__contains__, outputs):
        for clip in _worst(standings[system], count):
            worst[clip][system] = standings[system][clip]
        for clip, standing in standings[system].items():
            means[clip].append(standing.mean_badness)
    middling = sorted(means, key=lambda clip: -fmean(means[clip])) or clips
    typical = middling[len(middling) // 2]

    sides = {REFERENCE: references, **outputs}
    jobs: dict[Clip | str, Callable[[Cache], dict[str, str]]] = {
        **{
            c: partial(_kept, _mp3s, {n: sides[n][c] for n in (REFERENCE, *names)})
            for c, names in sorted(worst.items(), key=lambda item: -len(item[1]))  # the longest jobs first
        },
        **{name: partial(_kept, _png, {name: side[typical]}) for name, side in sides.items()},
    }
    # An output that cannot be read has already failed its scores, and is only left out here.
    made = {key: media for key, media in workers.run("Drawing", jobs).items() if isinstance(media, dict)}
    auditions = tuple(
        Audition(
            clip.song,
            clip.start / RATE,
            quantity.name,
            means={system: standing.value for system, standing in worst[clip].items()},
            mp3s=made[clip],
            speakers={system: standing.speaker for system, standing in worst[clip].items()},
        )
        for clip in clips
        if quantity and clip in made
    )
    images = {name: made[name][name] for name in sides if name in made}
    spectrograms = Spectrograms(typical.song, typical.start / RATE, typical.stop / RATE, images)
    return replace(results, auditions=auditions, spectrograms=spectrograms if REFERENCE in images else None)
