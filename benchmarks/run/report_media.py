"""What a report lets one hear and see: each system's worst clips, and spectrograms of a typical one."""

import base64
import io
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from statistics import fmean

import numpy as np
import soundfile
from numpy.lib.stride_tricks import sliding_window_view

from benchmarks.execution import Workers
from benchmarks.metrics.spatial import renderer_digest
from benchmarks.run.embeddings import Excerpt
from immersiveflow.core.audio import RATE, Audio, load
from immersiveflow.core.cache import Cache
from immersiveflow.core.dataset import Clip
from immersiveflow.core.digest import code_digest, digest
from immersiveflow.core.metric import Quantity
from immersiveflow.core.results import REFERENCE, Audition, Score, Spectrograms, clip_means
from reports import scales

_MAX_WORST, _MAX_PLAYERS = 3, 24
_CLIPS_FOR_EACH_WORST = 8
_FFT = 4096


def _text(content: io.BytesIO) -> str:
    return base64.b64encode(content.getvalue()).decode()


def _mp3s(excerpts: Mapping[str, Excerpt]) -> dict[str, str]:
    """Each excerpt for headphones, at one loudness and unclipped. MP3 is what every browser plays."""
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
    """The channels' spectrograms, one above the other, on the fixed scale of `reports.scales`."""
    from PIL import Image
    from scipy import fft

    mel = scales.mel(np.fft.rfftfreq(_FFT, 1 / RATE)) * (scales.MEL_BANDS + 1)
    bands = np.maximum(1 - np.abs(mel[:, None] - np.arange(scales.MEL_BANDS, 0, -1)), 0).astype(np.float32)
    window = np.hanning(_FFT).astype(np.float32)
    frames = sliding_window_view(audio.read(-_FFT // 2, audio.frames + _FFT // 2), _FFT, axis=1)[
        :, :: _FFT // 2
    ]
    power = np.concatenate([(np.abs(fft.rfft(channel * window)) ** 2 @ bands).T for channel in frames])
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
    return cache.keep("exhibits", key, partial(make, of))


def _worst(badness: Mapping[Clip, float], count: int) -> list[Clip]:
    """The worst clip of each of the worst songs."""
    of_song: dict[str, Clip] = {}
    for clip in sorted(badness, key=lambda clip: -badness[clip]):
        of_song.setdefault(clip.song, clip)
    return list(of_song.values())[:count]


def exhibits(
    references: Mapping[Clip, Excerpt],
    outputs: Mapping[str, Mapping[Clip, Excerpt]],
    scores: Sequence[Score],
    quantities: Sequence[Quantity],
    workers: Workers,
) -> tuple[tuple[Audition, ...], Spectrograms | None]:
    """Choose clips by the first quantity that scores each, and render them. Only shared clips are used."""
    clips = [clip for clip in references if all(clip in excerpts for excerpts in outputs.values())]
    if not outputs or not clips:
        return (), None
    ranked = ((q, clip_means(scores, q.name)) for q in quantities if q.higher_is_better is not None)
    quantity, means = next(((q, means) for q, means in ranked if means), (None, {}))
    sign = -1 if quantity and quantity.higher_is_better else 1
    count = max(min(_MAX_WORST, _MAX_PLAYERS // len(outputs), len(clips) // _CLIPS_FOR_EACH_WORST), 1)
    worst: dict[Clip, dict[str, float]] = defaultdict(dict)
    by_clip: dict[Clip, list[float]] = defaultdict(list)
    for system in outputs:
        values = {clip: means[key] for clip in clips if (key := (system, clip.song, clip.number)) in means}
        for clip in _worst({clip: sign * value for clip, value in values.items()}, count):
            worst[clip][system] = values[clip]
        for clip, value in values.items():
            by_clip[clip].append(value)
    middling = sorted(by_clip, key=lambda clip: fmean(by_clip[clip])) or clips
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
        Audition(clip.song, clip.start / RATE, quantity.name, worst[clip], made[clip])
        for clip in clips
        if quantity and clip in made
    )
    images = {name: made[name][name] for name in sides if name in made}
    spectrograms = Spectrograms(typical.song, typical.start / RATE, typical.stop / RATE, images)
    return auditions, spectrograms if REFERENCE in images else None
