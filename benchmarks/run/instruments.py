"""Part of step 6, for runs with stems: where the reference and each system put each kind of instrument."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from benchmarks.execution import Workers
from benchmarks.metrics import stem_shares, tiles
from benchmarks.mixer.stems import role_of
from benchmarks.run.clip_metrics import ClipAudio, Measured, measure_clips, values_of
from benchmarks.run.render import Take
from benchmarks.song_stems import SongStems, summed
from immersiveflow.core.audio import Audio, load
from immersiveflow.core.dataset import Clip, Song
from immersiveflow.core.digest import code_digest
from immersiveflow.core.metric import Value
from immersiveflow.core.results import StemShare

#: The name under which `Instruments` is measured, which no metric has.
INSTRUMENTS = "the places of the stems"
_ROLES = {"vocal": "lead vocal", "backing vocals": "backing vocals", "drums": "drums", "bass": "bass"}
_REST = "rest"


@dataclass(frozen=True)
class Instruments:
    """Each role's power in each group of speakers, as a `Measure`. ``stems`` go by the song's name."""

    stems: Mapping[str, SongStems]

    def _roles(self, song: Song) -> dict[str, str]:
        files = self.stems[song.name].files if song.name in self.stems else {}
        return {name: _ROLES.get(role_of(name), _REST) for name in files}

    def key(self, song: Song) -> object:
        """Return a digest of the code, with the song's stems and their roles."""
        code = code_digest(__file__, stem_shares.__file__, tiles.__file__)
        return code, song.name in self.stems and self.stems[song.name].identity, self._roles(song)

    def values(self, clip: ClipAudio, outputs: Sequence[Audio]) -> list[list[Value]]:
        """Return each output's weights, with the role in place of a metric and the group as the channel."""
        if not (roles := self._roles(clip.song)):
            return [[] for _ in outputs]
        stems = self.stems[clip.song.name]
        start, stop = clip.clip.start - stems.delay, clip.clip.stop - stems.delay
        by_role = {
            role: load(summed([stems.files[name] for name in roles if roles[name] == role]), start, stop)
            for role in dict.fromkeys(roles.values())
        }
        return [
            [Value(role, group, weight) for role in weights for group, weight in weights[role].items()]
            for weights in stem_shares.stem_powers(by_role, outputs)
        ]


def reference_shares(
    songs: Sequence[Song], stems: Mapping[str, SongStems], workers: Workers
) -> dict[Clip, Measured]:
    """Measure the references themselves, as the system ``reference``."""
    takes = {("reference", s.name): Take(s, s.file.layout, s.digest, s.file) for s in songs}
    return measure_clips(songs, takes, {INSTRUMENTS: Instruments(stems)}, workers, "Following the stems")


def shares_of(measured: Mapping[Clip, Measured]) -> tuple[StemShare, ...]:
    """Sum the weights over the clips that every system has, and turn them into each role's shares."""
    import pandas as pd

    systems = dict.fromkeys(
        s for found in measured.values() for s, _ in found if values_of(found, s, INSTRUMENTS)
    )
    rows = [
        (system, value.metric, value.channel, value.value)
        for found in measured.values()
        if all(values_of(found, system, INSTRUMENTS) for system in systems)
        for system in systems
        for value in values_of(found, system, INSTRUMENTS)
    ]
    frame = pd.DataFrame(rows, columns=["system", "role", "group", "weight"]).astype({"weight": float})
    weights = frame.groupby(["system", "role", "group"], sort=False).weight.sum()
    shares = (weights / weights.groupby(["system", "role"]).transform("sum")).dropna()
    found = [StemShare(*row) for row in shares.reset_index().itertuples(index=False)]
    names, roles = list(systems), [*_ROLES.values(), _REST]
    return tuple(sorted(found, key=lambda share: (names.index(share.system), roles.index(share.role))))
