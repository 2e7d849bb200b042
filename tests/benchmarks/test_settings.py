from pathlib import Path

import pytest

from benchmarks.settings import load_settings
from immersiveflow.core.errors import InputError

TOML = """
systems = ["passive", "mine=out/mine"]
data = "refs"
seed = 3
order = ["film", "mine=rears-first"]

[commands.tool]
argv = ["tool", "{input}", "{output}"]
"""


def from_text(text, encoding="utf-8", **flags):
    Path("lab").mkdir(exist_ok=True)
    Path("lab/bench.toml").write_bytes(text.encode(encoding))
    return load_settings("lab/bench.toml", **flags)


def test_paths_in_a_file_are_relative_to_it(tmp_path):
    settings = from_text(TOML)
    assert settings.data == tmp_path / "lab/refs"
    assert settings.systems == ("passive", f"mine={tmp_path / 'lab/out/mine'}")
    assert settings.commands["tool"].folder == tmp_path / "lab"


def test_flags_win(tmp_path):
    settings = from_text(
        TOML, systems=" stereo, =1+1,", seed=0, data="other", metrics=None, order=["sides-first"]
    )
    assert (settings.systems, settings.seed, settings.data) == (("stereo", "=1+1"), 0, tmp_path / "other")
    assert settings.order_for("stereo") == ("sides-first", False)
    assert settings.order_for("mine") == ("rears-first", True)


def test_a_file_saved_on_windows_is_the_same():
    assert from_text(TOML.replace("\n", "\r\n"), "utf-8-sig") == from_text(TOML)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("sytems = []", "sytems: there is no such setting; choose from systems"),
        ("seed = 'x'", "seed: .*integer.*'x'"),
        ("split = 'dev'", "split: .*'test'.*'dev'"),
        ("order = 'smpte'", "'smpte' is not one of sides-first"),
        ("systems = 'a='", "name=PATH"),
        ("[commands.a]\nargv = 'tool {input} {output}'", "commands.a.argv: expected a list"),
        ("[commands.a]\nargv = ['tool', '{input}']", "no argument holds {output}"),
        ("data = refs", "not valid TOML.*line 1"),
    ],
)
def test_mistakes_are_named(text, cause):
    with pytest.raises(InputError, match=f"bench.toml.*{cause}"):
        from_text(text)


def test_another_encoding_is_named():
    with pytest.raises(InputError, match="Save it as UTF-8"):
        from_text(TOML, "utf-16")


def test_two_orders_for_the_same_files_are_refused():
    with pytest.raises(InputError, match="Two orders"):
        load_settings(order=["film", "sides-first"])
