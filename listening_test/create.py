"""Writing a test's folder: the stimuli, the plan and the webMUSHRA config."""

import tempfile
from collections.abc import Callable, Collection, Iterable, Sequence
from pathlib import Path

import numpy as np
import soundfile

from immersiveflow.core.audio import RATE
from immersiveflow.core.digest import SHORT, digest, file_digest
from immersiveflow.core.errors import InputError
from immersiveflow.core.files import write_text
from immersiveflow.core.layout import STEREO
from immersiveflow.core.markup import isolated
from listening_test import stimuli
from listening_test.ears import Head, ear_filters
from listening_test.plan import (
    CONFIGS,
    MAX_SIGNALS,
    MIN_EXCERPT_S,
    PLAN_FILE,
    RECOMMENDED_EXCERPT_S,
    Design,
    Item,
    Plan,
)
from listening_test.ratings import CONTROLS, HIDDEN_STEREO
from listening_test.stimuli import Song, Span
from listening_test.webmushra import config_text

_MIN_ITEMS = 5  # BS.1534-3


def _check_systems(systems: Collection[str], design: Design) -> None:
    if taken := [name for name in systems if name.casefold() in (*CONTROLS, HIDDEN_STEREO)]:
        raise InputError(f"A system cannot be called {taken[0]!r} here. Leave it out with --systems.")
    most = MAX_SIGNALS - 1 - len(design.anchors)
    if not 1 <= len(systems) <= most:
        raise InputError(
            f"There are {len(systems)} systems; a trial holds 1 to {most}. Choose with --systems."
        )


def _excerpts(songs: Iterable[Song], design: Design) -> tuple[list[tuple[Song, Span]], list[str]]:
    """Return the songs that are used with their spans, and notes on the choice."""
    chosen: list[tuple[Song, Span]] = []
    notes = []
    for song in songs:
        _check_systems(song.outputs, design)
        if any(song.name == other.name or song.outputs.keys() != other.outputs.keys() for other, _ in chosen):
            raise InputError(f"The song {song.name!r} is given twice, or has other systems than the rest.")
        if chosen and song.layout != chosen[0][0].layout:
            raise InputError(f"The song {song.name!r} is {song.layout.name}, unlike the songs before it.")
        if span := stimuli.choose_excerpt(song, design.seed, design.seconds):
            chosen.append((song, span))
        else:
            notes.append(
                f"{isolated(song.name)} was left out: it is near silence or under {MIN_EXCERPT_S} s."
            )
        if len(chosen) == design.songs:
            break
    if not chosen:
        raise InputError(f"There is no song that lasts {MIN_EXCERPT_S} s and is not near silence.")
    if len(chosen) < _MIN_ITEMS:
        notes.append(f"BS.1534-3 asks for at least {_MIN_ITEMS} excerpts; this test has {len(chosen)}.")
    lengths = [stop - start for _, (start, stop) in chosen]
    if max(lengths) > RECOMMENDED_EXCERPT_S * RATE:
        notes.append(
            f"BS.1534-3 recommends excerpts of at most {RECOMMENDED_EXCERPT_S} s, since longer ones are "
            f"harder to compare; this test's last up to {max(lengths) / RATE:g} s."
        )
    if short := sum(length < round(design.seconds * RATE) for length in lengths):
        notes.append(
            f"Excerpts under {design.seconds:g} s, since no more of the song could be used: {short}."
        )
    return chosen, notes


def _write_test(
    excerpts: Sequence[tuple[Song, Span]],
    notes: list[str],
    folder: Path,
    design: Design,
    head: Head,
    progress: Callable[[int, int], None],
) -> Plan:
    first, on_speakers = excerpts[0][0], design.playback == "speakers"
    conditions = [design.comparison, *design.anchors, *first.outputs]
    progress(0, len(excerpts))
    # The shared headroom is known only after the last stimulus, so they wait on disk until then.
    waiting: dict[tuple[str, str], Path] = {}
    items, headroom_db = [], 0.0
    for number, (song, span) in enumerate(excerpts, 1):
        levels = {}
        for name, rendered in stimuli.render(song, span, design, head):
            audio, levels[name] = stimuli.matched(rendered)
            if levels[name].loudness_lufs is None:
                notes.append(f"{isolated(name)} is silent in the excerpt of {isolated(song.name)}.")
            headroom_db = min(headroom_db, stimuli.headroom_db(audio))
            waiting[song.name, name] = path = folder / f"{len(waiting)}.npy"
            np.save(path, audio.samples)
        start_s, duration_s = span[0] / RATE, (span[1] - span[0]) / RATE
        items.append(
            Item(key=f"t{number:02}", song=song.name, start_s=start_s, duration_s=duration_s, levels=levels)
        )
        progress(number, len(excerpts))

    # The same input gives the same keys, yet nobody can work them out from the systems' names.
    secret = digest(design.model_dump(), [(key, file_digest(path)) for key, path in waiting.items()])
    plan = Plan(
        id="test" + digest(secret)[:SHORT],
        design=design.model_copy(update={"question": design.asked}),
        channels=(first.layout if on_speakers else STEREO).names,
        keys={name: "c" + digest(secret, name)[:SHORT] for name in conditions},
        items=tuple(items),
        rendering=f"loudspeakers, {first.layout.name}" if on_speakers else head.description(first.layout),
        target_lufs=stimuli.TARGET_LUFS,
        headroom_db=round(headroom_db, 3),
        notes=tuple(notes),
    )
    (folder / CONFIGS / plan.id).mkdir(parents=True)
    if design.suits_webmushra:
        write_text(folder / CONFIGS / f"{plan.id}.yaml", config_text(plan))
    for item in items:
        for name in sorted(conditions, key=plan.keys.__getitem__):  # so that file dates tell nothing
            samples = np.load(waiting[item.song, name]) * np.float32(10 ** (headroom_db / 20))
            with (folder / CONFIGS / plan.audio(item, name)).open("wb") as file:
                soundfile.write(file, samples.T, RATE, "PCM_24", format="WAV")
            waiting[item.song, name].unlink()
    write_text(folder / PLAN_FILE, plan.model_dump_json(indent=2) + "\n")
    return plan


def create_test(
    songs: Iterable[Song],
    out: Path | str,
    design: Design | None = None,
    head: Head | None = None,
    progress: Callable[[int, int], None] = lambda done, total: None,
) -> Plan:
    """Write a listening test into a new or empty folder, all or nothing.

    Parameters
    ----------
    songs
        Taken in this order until there are enough. The first is also used for training.
    out
        The test's folder.
    design
        The settings; by default a MUSHRA test of ten songs on headphones.
    head
        How loudspeakers are rendered for headphones; by default with the equalised KEMAR head.
    progress
        Called with the number of excerpts done and the number in all.
    """
    out, design, head = Path(out), design or Design(), head or Head()
    if out.exists() and (not out.is_dir() or any(not path.name.startswith(".") for path in out.iterdir())):
        raise InputError(
            f"{out} is not empty, and ratings may depend on what it holds. Choose another --out."
        )
    if design.playback == "speakers" and head != Head():
        raise InputError("--sofa, --raw and --angle are for headphones. Leave them out with speakers.")
    excerpts, notes = _excerpts(songs, design)
    if design.playback == "headphones":
        ear_filters(excerpts[0][0].layout, head=head)  # refuses a wrong head before anything is written
    out.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".partial", dir=out) as partial:
        plan = _write_test(excerpts, notes, Path(partial), design, head, progress)
        for name in (CONFIGS.parts[0], PLAN_FILE):
            Path(partial, name).rename(out / name)
    return plan
