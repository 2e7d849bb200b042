"""What a reader must know to take a run's numbers for what they are. Every format prints these sentences."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator

from immersiveflow.core.audio import RATE
from immersiveflow.core.markup import isolated
from immersiveflow.core.results import CEILING, FLOOR, RenderRecord, Results, SongRecord
from immersiveflow.core.statistics import ENOUGH_SONGS, MIN_SONGS
from reports.table1 import CLOSE_MARK, FAILED_MARK, FLOOR_MARK, SATURATED_MARK, SILENT_MARK, Cell, Judge
from reports.verdicts import listed, short_label

_MOST_NAMES = 3  # the page's tables list every one
_BUNDLED, _NOT_THE_PAPERS = "immersiveflow-mask", "not the paper's"
_KEY = {
    FLOOR_MARK: "Beats both plain stereo and the fixed matrix, in paired tests over songs.",
    CLOSE_MARK: "Not shown to be separable from the rest (paired over songs, Holm-corrected, at 5%).",
    SILENT_MARK: "The system left this channel silent; the number is the score of silence.",
    SATURATED_MARK: "Saturated: the sets share no cluster, so the value cannot be ranked.",
    FAILED_MARK: "Past the limit of a check.",
}


def counted(count: int, noun: str) -> str:
    """Return a count with its noun.

    Examples
    --------
    >>> counted(1, "song"), counted(2, "song")
    ('1 song', '2 songs')
    """
    return f"{count} {noun}{'' if count == 1 else 's'}"


def _span(values: Iterable[float], form: str) -> str:
    ordered = sorted(values)
    return " to ".join(dict.fromkeys(format(value, form) for value in (ordered[0], ordered[-1])))


def _few(names: Iterable[str]) -> str:
    every = list(dict.fromkeys(names))
    return ", ".join(every[:_MOST_NAMES]) + (
        f" and {len(every) - _MOST_NAMES} more" if every[_MOST_NAMES:] else ""
    )


def _in_order(results: Results, sentences: Iterable[str]) -> list[str]:
    """Return sentences in which no right-to-left name can reorder the words around it."""
    names = [name for name in (*results.systems, *(s.name for s in results.songs)) if isolated(name) != name]
    pattern = "|".join(map(re.escape, sorted(names, key=len, reverse=True)))
    return [re.sub(pattern, lambda name: isolated(name[0]), text) if names else text for text in sentences]


def _sizes(results: Results) -> dict[str, tuple[int, int]]:
    """Return how many clips and songs are behind each quantity's values. Failed ones are not."""
    of_sets = {score.metric for score in results.scores if score.clip is None}
    clips: dict[str, int] = defaultdict(int)
    songs: dict[str, set[str]] = defaultdict(set)
    for cell in (cell for cell in results.summary if cell.n):
        clips[cell.metric] = max(clips[cell.metric], cell.n)
        songs[cell.metric].update(cell.without)
    compared = sum(song.compared for song in results.songs)
    return {
        name: (count, len(songs[name]) or (compared if name in of_sets else 1))
        for name, count in clips.items()
    }


def extent(results: Results) -> str:
    """Return what the values were measured on, such as "8 clips of 4 songs"; a span where they differ."""
    clips, songs = zip(*_sizes(results).values() or [(0, 0)], strict=True)
    return " of ".join(
        f"{_span(counts, 'd')} {noun}{'s' * (max(counts) != 1)}"
        for counts, noun in ((clips, "clip"), (songs, "song"))
    )


def caption(results: Results) -> str:
    """Return what Table 1 holds."""
    bold = "Bold is the best number in its column, which alone is no verdict on a system."
    ranking = bold if results.has_references else "Without references, nothing is ranked."
    return f"Each loudspeaker of {results.layout}, over {extent(results)}. {ranking}"


def scope(results: Results) -> str:
    """Return one line on what the run scored."""
    styles = sorted({song.style for song in results.songs if song.style})
    if not results.has_references:
        return (
            f"{extent(results)} in stereo, upmixed to {results.layout}. There are no references to rank by."
        )
    mixer = " from the stem mixer" if all(song.mixed_from_stems for song in results.songs) else ""
    songs = sum(song.compared for song in results.songs)
    return (
        f"{extent(results)}, against {results.layout} references{mixer}"
        + (f" ({', '.join(styles)})." if styles else ".")
        + ("" if any(q.name == "placement" for q in results.quantities) else " Placement was not measured.")
        + (f" Firm tests take {ENOUGH_SONGS} songs." if songs < ENOUGH_SONGS else "")
    )


def key(cells: Iterable[Cell]) -> list[str]:
    """Return the meaning of each mark that some cells carry."""
    marks = {mark for cell in cells for mark in cell.mark}
    return [f"{mark} {meaning}" for mark, meaning in _KEY.items() if mark in marks]


def scale_note(systems: Iterable[str]) -> list[str]:
    """Return what the floor and the ceiling are, if they are among some systems."""
    meanings = {
        FLOOR: f"The floor, {FLOOR}, is the best fixed matrix, fitted on the run's other songs.",
        CEILING: f"The ceiling, {CEILING}, is another mix of the same stems.",
    }
    found = [meaning for name, meaning in meanings.items() if name in systems]
    return [" ".join(found)] if found else []


def model_notes(results: Results) -> list[str]:
    """Return the warning that the bundled model is not the paper's, if the run has it."""
    said = [caveat for caveat in results.caveats if _BUNDLED in caveat and _NOT_THE_PAPERS in caveat]
    default = [f"{_BUNDLED} is the bench's own small model, {_NOT_THE_PAPERS}."]
    return said or (default if _BUNDLED in results.systems else [])


def gaps(results: Results) -> str:
    """Return one line on all that was not measured or looks wrong, without the causes; empty if nothing."""
    kinds = {
        "Not run": [p.system or p.metric for p in results.problems if p.status == "not_run"],
        "Failed for some or all songs": [
            p.system or p.metric or p.song for p in results.problems if p.status != "not_run"
        ],
        "Scored, but suspect": list(dict(_flags(results))),
    }
    parts = (f"{kind}: {', '.join(dict.fromkeys(names))}." for kind, names in kinds.items() if names)
    return " ".join(_in_order(results, parts))


def _sample_findings(records: Iterable[RenderRecord] | Iterable[SongRecord]) -> Iterator[str]:
    if zeroed := [record.zeroed_s for record in records if record.zeroed_s]:
        yield (
            f"blocks that held dither alone were read as silence in {counted(len(zeroed), 'song')} "
            f"({sum(zeroed):.1f} s, summed over the channels)"
        )


def _references(results: Results) -> Iterator[str]:
    if results.has_references and (mixed := sum(song.mixed_from_stems for song in results.songs)):
        which = "The references" if mixed == len(results.songs) else f"{mixed} of the references"
        yield (
            f"{which} came from the stem mixer (`bench mix`), not from a mixing engineer, so these numbers "
            f"cannot be compared with the paper's."
        )
    if dropped := [song.name for song in results.songs if results.renders and not song.compared]:
        yield f"Left out for every system, because one lacks them: {', '.join(dropped)}."
    if lowered := [song.gain_db for song in results.songs if song.gain_db < 0]:
        yield (
            f"To keep the stereo input in range, the gain of {counted(len(lowered), 'song')} was set to "
            f"{_span(lowered, '.2f')} dB{', reference and input alike' * results.has_references}."
        )
    if (ends_s := sum(song.duration_s - song.scored_s for song in results.songs)) >= 0.05:
        yield f"Song endings shorter than a clip are not scored: {ends_s:.1f} s in all."
    for finding in _sample_findings(results.songs):
        yield f"In the {_sources(results)}, {finding}."


def _sources(results: Results) -> str:
    return "references" if results.has_references else "stereo songs"


def _silent_references(judge: Judge) -> Iterator[str]:
    """Quantities differ: ViSQOL leaves out a silent reference channel, and energy error counts it."""
    left_out: dict[str, dict[str, int]] = defaultdict(dict)
    for cell in judge.results.summary:
        if cell.silent_references and cell.metric in judge.measured:
            counts = left_out[cell.metric]
            counts[cell.channel] = max(counts.get(cell.channel, 0), cell.silent_references)
    labels: dict[str, list[str]] = defaultdict(list)
    for name, counts in left_out.items():
        listing = ", ".join(f"{'whole scene' if c == 'all' else c} {count}" for c, count in counts.items())
        labels[listing].append(short_label(judge.measured[name]))
    silent = "reference" if judge.results.has_references else "input"
    for listing, names in labels.items():
        yield f"For {listed(names)}, clips with a silent {silent} are left out of the means: {listing}."
    if "energy_error_db" in judge.measured and any(
        counts != left_out.get("energy_error_db") and "all" not in counts for counts in left_out.values()
    ):
        yield "Energy error counts a silent reference channel, since sound there is an error."


def _holes(judge: Judge) -> Iterator[str]:
    partly: dict[str, dict[str, str]] = defaultdict(dict)
    always = {(s.system, s.channel) for s in judge.results.summary if 0 < s.silent_outputs == s.n}
    for s in judge.results.summary:
        if s.silent_outputs and (s.system, s.channel) not in always:
            partly[s.system].setdefault(s.channel, f"{s.channel} {s.silent_outputs} of {s.n}")
    for system, channels in partly.items():
        yield f"{system} is silent in some clips, which count: {', '.join(channels.values())}."
    undefined: dict[str, set[tuple[str, int | None]]] = defaultdict(set)
    for score in judge.results.scores:
        if score.status == "undefined" and judge.quantities[score.metric].higher_is_better is not None:
            undefined[short_label(judge.quantities[score.metric])].add((score.song, score.clip))
    for label, clips in undefined.items():
        yield f"{label} is undefined in {counted(len(clips), 'clip')}, which its means leave out."
    if any(
        judge.cell(q, system).left_out for q in judge.quantities.values() for system in judge.results.systems
    ):
        yield (
            "Systems are compared only on the clips that all have, and for some values there is none. "
            "Those are left out, also for systems that worked; scores.csv has their clips."
        )


def _sureness(results: Results) -> Iterator[str]:
    sizes = _sizes(results)
    songs = max((songs for _, songs in sizes.values()), default=0)
    if 0 < songs < MIN_SONGS:
        yield f"With {counted(songs, 'song')} there are no intervals and no tests: those need {MIN_SONGS}."
    elif 0 < songs < ENOUGH_SONGS:
        yield f"{songs} songs are too few for firm intervals and tests: use {ENOUGH_SONGS} or more."
    if small := [q for q in results.quantities if q.name in sizes and sizes[q.name][0] < q.enough_clips]:
        yield (
            f"A set of {counted(max(sizes[q.name][0] for q in small), 'clip')} is too small for "
            f"{' or '.join(q.label for q in small)} to mean much: use {max(q.enough_clips for q in small)} "
            f"or more, and compare only sets of equal size."
        )
    if results.baseline is not None:
        yield f"Each system was tested against {results.baseline}, the baseline, and not against the others."
    if results.controls:
        yield "Controls give the numbers a scale. They are never ranked."
    if any(q.name == "downmix_snr_db" and q.limit is None for q in results.quantities):
        yield "This run is from an earlier release, whose Downmix SNR counts a change of gain as an error."


def _findings(renders: list[RenderRecord], results: Results) -> Iterator[str]:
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
    if silent := [
        name for name in results.channels if renders and all(name in r.silent_channels for r in renders)
    ]:
        yield f"silent throughout in {' '.join(silent)}"
    if matched := [f"{render.song} from {render.matched}" for render in renders if render.matched]:
        yield f"took {_few(matched)}{' like them' if matched[_MOST_NAMES:] else ''}"
    yield from _sample_findings(renders)


def render_notes(results: Results) -> list[str]:
    """Return what was found in each system's outputs. Of those computed on demand, only a fold is news."""
    sentences = []
    for system in results.systems:
        renders = [render for render in results.renders if render.system == system]
        found = list(_findings([render for render in renders if render.path], results))
        if layouts := sorted({render.folded_from for render in renders if render.folded_from}):
            found.insert(0, f"folded from {' or '.join(layouts)} to {results.layout} by ITU-R BS.2127")
        sentences += [f"{system}: {'; '.join(found)}."] if found else []
    return _in_order(results, sentences)


def _sample_flags(records: dict[str, RenderRecord] | dict[str, SongRecord]) -> Iterator[str]:
    if clipped := {
        song: record.clipped_samples for song, record in records.items() if record.clipped_samples
    }:
        yield (
            f"hard clipping in {_few(clipped)} ({counted(sum(clipped.values()), 'sample')}). "
            f"Lower the level, or save as 32-bit float."
        )
    if noisy := [song for song, record in records.items() if record.noisy]:
        yield (
            f"shaped dither or coarse samples in {_few(noisy)}, scored only because that was allowed. "
            f"Such noise lowers ViSQOL, and can reorder systems."
        )


def _flags(results: Results) -> Iterator[tuple[str, str]]:
    for flag in _sample_flags({song.name: song for song in results.songs}):
        yield f"the {_sources(results)}", flag
    for system in results.ranked:
        renders = {render.song: render for render in results.renders if render.system == system}
        if songs := ", ".join(song for song, render in renders.items() if render.unlike_its_song):
            advice = "It may be another song or edit, or out of time."
            yield system, f"its fold-down does not match the song in {songs}. {advice}"
        if songs := ", ".join(song for song, render in renders.items() if render.full_band_lfe):
            advice = "Its channel order may be wrong (see `bench channels`), or its LFE filter off."
            yield system, f"its LFE is full-band in {songs}. {advice}"
        yield from ((system, flag) for flag in _sample_flags(renders))


def flag_notes(results: Results) -> list[str]:
    """Return the outputs and references that were scored, but look like a mistake."""
    return _in_order(results, (f"Check {what}: {flag}" for what, flag in _flags(results)))


def problem_notes(results: Results, causes: bool = True) -> list[str]:
    """Return what was not measured. Causes, which may hold private paths, are given once for all alike."""
    headlines: dict[str, list[str]] = defaultdict(list)
    for problem in results.problems:
        headlines[f": {problem.message}" if causes else "."].append(problem.headline)
    return _in_order(results, ("; ".join(alike) + cause for cause, alike in headlines.items()))


def reading_notes(judge: Judge) -> list[str]:
    """Return how the numbers came about, and their limits."""
    results = judge.results
    lfe = "Do not rank by LFE: the stereo input lacks it, and ViSQOL scores even silence highly there."
    sentences = [
        *_references(results),
        *_sureness(results),
        *_silent_references(judge),
        *_holes(judge),
        *(caveat for caveat in results.caveats if caveat not in model_notes(results)),
        *([lfe] if "visqol" in judge.measured and "LFE" in results.channels else []),
    ]
    return _in_order(results, sentences)


def notes(judge: Judge, causes: bool = True) -> list[str]:
    """Return every note, most urgent first."""
    results = judge.results
    urgent = [*model_notes(results), *problem_notes(results, causes), *flag_notes(results)]
    return [*urgent, *reading_notes(judge), *render_notes(results)]
