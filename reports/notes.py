"""What a reader must know to take Table 1 for what it is. Every format prints these sentences."""

from collections import defaultdict
from collections.abc import Iterable, Iterator

from immersiveflow.core.audio import RATE
from immersiveflow.core.results import RenderRecord, Results
from immersiveflow.core.statistics import ENOUGH_SONGS, MIN_SONGS
from reports.table1 import CHANNELS, CLOSE_MARK, SATURATED_MARK, SILENT_MARK

_MOST_NAMES = 3  # the page's tables list every one


def counted(count: int, noun: str) -> str:
    """A count with its noun: 1 song, 2 songs."""
    return f"{count} {noun}{'' if count == 1 else 's'}"


def _span(values: Iterable[float], form: str) -> str:
    ordered = sorted(values)
    return " to ".join(dict.fromkeys(format(value, form) for value in (ordered[0], ordered[-1])))


def caption(results: Results) -> str:
    """What the table holds."""
    songs = [song for song in results.songs if song.compared]
    clips = counted(sum(song.clips for song in songs), "clip")
    return f"Each loudspeaker over {clips} of {counted(len(songs), 'song')}. The best is in bold."


def _references(results: Results) -> Iterator[str]:
    if mixed := sum(song.mixed_from_stems for song in results.songs):
        which = "The references" if mixed == len(results.songs) else f"{mixed} of the references"
        yield (
            f"{which} came from the stem mixer (bench mix), not from a mixing engineer, so these numbers "
            f"cannot be compared with the paper's."
        )
    if dropped := [song.name for song in results.songs if results.renders and not song.compared]:
        yield f"Left out for every system, because one lacks them: {', '.join(dropped)}."
    if lowered := [song.gain_db for song in results.songs if song.gain_db < 0]:
        yield (
            f"To keep the stereo input in range, the gain of {counted(len(lowered), 'song')} was set to "
            f"{_span(lowered, '.2f')} dB, reference and input alike."
        )
    if (ends_s := sum(song.duration_s - song.scored_s for song in results.songs)) >= 0.05:
        yield f"Song endings shorter than a clip are not scored: {ends_s:.1f} s in all."


def _silence(results: Results) -> Iterator[str]:
    if left_out := {s.channel: s.silent_references for s in results.summary if s.silent_references}:
        listing = ", ".join(f"{channel} {count}" for channel, count in left_out.items())
        yield f"Clips with a silent reference are left out of the means: {listing}."
    if any(0 < s.n == s.silent_outputs for s in results.summary):
        yield f"{SILENT_MARK} The system left this channel silent; the number is the score of silence."
    partly: dict[str, dict[str, str]] = defaultdict(dict)
    for s in results.summary:
        if 0 < s.silent_outputs < s.n:
            partly[s.system].setdefault(s.channel, f"{s.channel} {s.silent_outputs} of {s.n}")
    for system, channels in partly.items():
        yield f"{system} is silent in some clips, which count: {', '.join(channels.values())}."


def _sets(results: Results) -> Iterator[str]:
    if any(s.status == "saturated" for s in results.summary):
        yield f"{SATURATED_MARK} Saturated: the sets share no cluster, so the value cannot be ranked."
    sizes = {q: max(s.n for s in results.summary if s.metric == q.name) for q in results.quantities}
    if small := {q: size for q, size in sizes.items() if 0 < size < q.enough_clips}:
        enough = max(q.enough_clips for q in small)
        yield (
            f"A set of {counted(max(small.values()), 'clip')} is too small for "
            f"{' or '.join(q.label for q in small)} to mean much: use {enough} or "
            f"more, and compare only sets of equal size."
        )


def _sureness(results: Results) -> Iterator[str]:
    songs = sum(song.compared for song in results.songs)
    if results.comparisons:
        yield (
            f"{CLOSE_MARK} The best is not shown to be separable from the rest "
            f"(paired over songs, Holm-corrected, at the 5% level)."
        )
    if 0 < songs < MIN_SONGS:
        yield f"With {counted(songs, 'song')} there are no intervals and no tests: those need {MIN_SONGS}."
    elif 0 < songs < ENOUGH_SONGS:
        yield f"{songs} songs are too few for firm intervals and tests: use {ENOUGH_SONGS} or more."
    if results.controls:
        yield "Controls are made from the reference to give the numbers a scale. They are never ranked."


def _findings(renders: list[RenderRecord]) -> Iterator[str]:
    if delays := [render.delay_samples for render in renders if render.delay_samples]:
        yield f"delay of {_span(delays, '+d')} samples removed from {counted(len(delays), 'song')}"
    if unclear := sum(render.delay_samples is None for render in renders):
        yield f"no clear delay in {counted(unclear, 'song')}, so none removed"
    if gains := [render.gain_db for render in renders if render.gain_db is not None]:
        yield f"fold-down gain {_span(gains, '+z.1f')} dB, left as it is"
    if rates := [render.rate for render in renders if render.rate != RATE]:
        yield f"resampled from {_span(rates, 'd')} Hz"
    if coarse := sum(render.sixteen_bit for render in renders):
        yield f"only 16 bits in {counted(coarse, 'song')}, so any dither is scored with the music"
    if missing := [render.missing_s for render in renders if render.missing_s]:
        yield f"{_span(missing, '.3f')} s missing from {counted(len(missing), 'song')}, scored as silence"
    if orders := sorted({render.order for render in renders if "given" in render.order}):
        yield f"read as {' or '.join(orders)}"
    if silent := [name for name in CHANNELS if renders and all(name in r.silent_channels for r in renders)]:
        yield f"silent throughout in {' '.join(silent)}"
    if matched := [f"{render.song} from {render.matched}" for render in renders if render.matched]:
        more = f" and {len(matched) - _MOST_NAMES} more like them" if matched[_MOST_NAMES:] else ""
        yield f"took {', '.join(matched[:_MOST_NAMES])}{more}"


def render_notes(results: Results) -> list[str]:
    """What was found in each system that comes as files."""
    found = {
        system: "; ".join(_findings([r for r in results.renders if r.system == system and r.path]))
        for system in results.systems
    }
    return [f"{system}: {findings}." for system, findings in found.items() if findings]


def flag_notes(results: Results) -> list[str]:
    """Outputs that were scored, but look like a mistake."""
    flags = []
    for system in results.ranked:
        renders = [render for render in results.renders if render.system == system]
        if songs := ", ".join(render.song for render in renders if render.unlike_its_song):
            flags.append(
                f"Check {system}: its fold-down does not match the song in {songs}. "
                f"It may be another song or edit, or out of time."
            )
        if songs := ", ".join(render.song for render in renders if render.full_band_lfe):
            flags.append(
                f"Check {system}: its LFE is full-band in {songs}. "
                f"Its channel order may be wrong (see bench channels), or its LFE filter off."
            )
    return flags


def problem_notes(results: Results) -> list[str]:
    """What was not measured, with the fix."""
    return list(map(str, results.problems))


def reading_notes(results: Results) -> list[str]:
    """How the numbers came about, and their limits."""
    lfe = "Do not rank by LFE: the stereo input lacks it, and ViSQOL scores even silence highly there."
    has_visqol = any(quantity.name == "visqol" for quantity in results.quantities)
    return [
        *_references(results),
        *_sureness(results),
        *_silence(results),
        *_sets(results),
        *results.caveats,
        *([lfe] if has_visqol else []),
    ]


def notes(results: Results) -> list[str]:
    """Every note, most urgent first."""
    return [*problem_notes(results), *flag_notes(results), *reading_notes(results), *render_notes(results)]
