"""Binaural room responses, in simulated files of each SOFA convention."""

import h5py
import numpy as np
import pytest
from scipy.signal import fftconvolve

from immersiveflow.core.errors import InputError
from immersiveflow.core.layout import LAYOUTS
from listening_test.binaural import binaural
from listening_test.ears import Head, ear_filters
from listening_test.sofa import unit_vectors
from tests.signals import noise

LAYOUT = LAYOUTS["5.1"]
AZIMUTHS = np.array([30, -30, 0, 120, -120])  # the surrounds stand ten degrees off
TAPS, FLIGHT = 12_000, 300
ROOM = 0.01 * np.random.default_rng(0).normal(size=(5, 2, TAPS)) * np.exp(-np.arange(TAPS) / 2000)
ROOM[..., :FLIGHT] = 0
ROOM[..., FLIGHT] = 0.5
PLACES, SEAT = 2 * unit_vectors(AZIMUTHS, np.zeros(5)), np.array([[3, 2, 1.2]])
TURNS = np.stack([-ROOM, ROOM]).swapaxes(1, 2)  # the head looks left, and then straight ahead
ARRAY = {
    "SourcePosition": [[0, 0, 0]],
    "EmitterPosition": PLACES[..., None],
    "ListenerView": [[0, 1, 0], [1, 0, 0]],
}
FILES = {
    "MultiSpeakerBRIR": ("FIRE", TURNS, ARRAY),
    "SingleRoomMIMOSRIR": ("FIR-E", TURNS.swapaxes(2, 3), ARRAY),
    "SingleRoomSRIR": (  # in the room's coordinates, with the listener facing along y
        "FIR",
        ROOM,
        {
            "SourcePosition": SEAT + 2 * unit_vectors(AZIMUTHS + 90, np.zeros(5)),
            "ListenerPosition": SEAT,
            "ListenerView": [[0, 1, 0]],
        },
    ),
    "SingleRoomDRIR": (  # one loudspeaker, and a head on a turntable
        "FIR",
        ROOM,
        {"SourcePosition": [[2, 0, 0]], "ListenerView": unit_vectors(-AZIMUTHS, np.zeros(5))},
    ),
    "SimpleFreeFieldHRIR": ("FIR", ROOM, {"SourcePosition": PLACES}),
}


def room(tmp_path, convention="MultiSpeakerBRIR", **options):
    data_type, responses, variables = FILES[convention]
    with h5py.File(tmp_path / "room.sofa", "w") as file:
        file.attrs.update(SOFAConventions=convention, DataType=data_type)
        file.update({"Data.IR": responses, "Data.SamplingRate": [48_000], **variables})
    return Head(tmp_path / "room.sofa", **options)


@pytest.mark.parametrize("convention", FILES)
def test_each_speaker_is_heard_through_its_nearest_measurement_with_the_whole_tail(tmp_path, convention):
    head, song = room(tmp_path, convention, equalise=False), noise(0.5, layout=LAYOUT)
    mains = np.delete(song.samples, 3, axis=0)[:, None]
    expected = fftconvolve(mains, ROOM[..., FLIGHT:], axes=2).sum(axis=0)[:, : song.frames]
    expected += 10 ** (-6 / 20) * song["LFE"]
    np.testing.assert_allclose(binaural(song, head).read(0, song.frames), expected, atol=1e-6)
    assert head.description(LAYOUT).endswith(
        "room responses, raw, LFE -6 dB, L=30,0 R=-30,0 C=0,0 Lss=120,0 Rss=-120,0"
    )


def test_equalising_makes_a_rooms_mean_spectrum_flat_and_keeps_its_decay(tmp_path):
    filters = ear_filters(LAYOUT, head=room(tmp_path))
    taps = np.delete(filters.taps, 3, axis=0)
    power = np.abs(np.fft.rfft(taps, 48_000)) ** 2
    for low in (125, 500, 2000, 8000):
        assert abs(10 * np.log10(power[..., low : 2 * low].mean())) < 0.7
    late = np.sum(taps[..., filters.lead + 2400 :] ** 2) / np.sum(taps**2)
    assert late == pytest.approx(np.sum(ROOM[..., FLIGHT + 2400 :] ** 2) / np.sum(ROOM**2), rel=0.1)


@pytest.mark.parametrize(("layout", "speaker"), [("5.1.4", "Ltf"), ("7.1", "Lss")])
def test_a_speaker_that_the_room_lacks_is_refused_by_name(tmp_path, layout, speaker):
    with pytest.raises(InputError, match=f"no loudspeaker of their own for {speaker}"):
        ear_filters(LAYOUTS[layout], head=room(tmp_path))
