import gzip
import os
import sys
from pathlib import Path

import numpy as np
import pytest

from benchmarks.adm import render_adm
from benchmarks.adm.environment import renderer_python
from immersiveflow.core.audiofile import read_audio, write_audio
from immersiveflow.core.errors import InputError, UnavailableError
from tests.signals import noise


@pytest.fixture(scope="module")
def ear(shared, tmp_path_factory):
    """The real renderer: the one that IMMERSIVEFLOW_EAR names, or one installed as on first use."""
    if named := os.environ.get("IMMERSIVEFLOW_EAR"):
        return named
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("IMMERSIVEFLOW_CACHE", str(tmp_path_factory.mktemp("ear")))
        notices = []
        python = renderer_python(None, notices.append)
        assert python == renderer_python(None, notices.append)
    assert len(notices) == 1
    return python


@pytest.fixture
def master(shared):
    """A real Pro Tools master, which is silent, with a pulse put on each track of its 7.1.2 bed in turn."""
    data = bytearray(gzip.decompress((shared / "audio/adm/protools_atmos_master.wav.gz").read_bytes()))
    tracks = np.frombuffer(data, np.uint8, 48_000 * 14 * 3, data.index(b"data") + 8).reshape(-1, 14, 3)
    for track in range(10):
        tracks[4000 * track : 4000 * track + 3000, track, 2] = 0x70  # 0.875
    tracks[40_000:43_000, [4, 6], 2] = 0x70
    Path("master.wav").write_bytes(data)
    return Path("master.wav")


def test_a_pro_tools_bed_reaches_its_speakers(master, ear, bench):
    before = master.read_bytes()
    said = bench("adm", master, "refs/song.wav", "--ear", ear).stderr
    assert "gave the LFE its standard label" in said
    assert "warns" not in said
    expected = np.zeros((12, 10))
    expected[:8, :8] = np.eye(8)
    expected[8:, 8:] = np.tile(np.eye(2), (2, 1)) * 0.5**0.5
    audio = read_audio("refs/song.wav")
    assert np.allclose(audio.samples[:, 1000:40_000:4000], 0.875 * expected, atol=1e-6)
    assert (master.read_bytes(), [path.name for path in Path("refs").iterdir()]) == (before, ["song.wav"])

    assert render_adm(master, "refs/song.wav", layout="5.1", ear=ear).layout.name == "5.1"
    assert read_audio("refs/song.wav")["Lss"][41_000] > 1.4  # two tracks add up, and are not clipped


def test_the_render_equals_that_of_the_renderers_own_command(shared, ear):
    render_adm(shared / "audio/adm/ebu_test_bwf.wav", "out.wav", ear=ear)
    theirs = read_audio(shared / "audio/adm/ebu_test_bwf_rendered_4+7+0.wav", "sides-first")
    assert np.allclose(read_audio("out.wav").samples, theirs.samples, rtol=0, atol=2**-22)


def test_the_renderers_refusal_is_passed_on_and_leaves_nothing(master, ear):
    master.write_bytes(master.read_bytes().replace(b"</coreMetadata>", b"</coreMetadatx>"))
    with pytest.raises(InputError, match=r"cannot render master\.wav: .*mismatched tag"):
        render_adm(master, "refs/song.wav", ear=ear)
    assert not any(Path("refs").iterdir())


def test_bad_requests_are_refused_before_anything_is_installed(master):
    write_audio("feeds.wav", noise(0.1))
    Path("cut.wav").write_bytes(master.read_bytes()[:100_000])
    for arguments, layout, cause in (
        ((master, "feeds.wav"), "7.1.4", "not written by this command"),
        ((master, master), "7.1.4", "not written by this command"),
        (("feeds.wav", "out.wav"), "7.1.4", "is no ADM master"),
        (("cut.wav", "out.wav"), "7.1.4", "is truncated"),
        ((master, "out.wav"), "9.1.6", "has no 9.1.6; choose from"),
    ):
        with pytest.raises(InputError, match=cause):
            render_adm(*arguments, layout=layout)
    with pytest.raises(UnavailableError, match="does not have the EBU ADM Renderer"):
        render_adm(master, "out.wav", ear=sys.executable)
    assert not Path("cache").exists()
