"""A test's settings and its key: which file is which condition. Listeners never see it."""

from pathlib import Path
from typing import Literal, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from immersiveflow.core.errors import InputError
from listening_test.ratings import LOW_ANCHOR, MID_ANCHOR

PLAN_FILE = "plan.json"
#: What is copied into a webMUSHRA checkout, and the only part of a test that holds no names.
CONFIGS = Path("webmushra", "configs")
MAX_SONGS = 50
MAX_SIGNALS = 12  # BS.1534-3, counting the hidden reference and the anchors

QUESTION = (
    "Compare each version with the reference, and rate its overall quality: the sound itself, "
    "and how well it is placed outside your head."
)
CONSENT = (
    "You will compare short pieces of music on headphones. Your ratings, the time they take, the code you "
    "enter and your playback settings are stored by the person running this test, and may be published "
    "without your name. Taking part is voluntary, and you may stop at any time."
)


def first_problem(error: ValidationError) -> str:
    """One line for a failed validation."""
    problem = error.errors()[0]
    place = ".".join(map(str, problem["loc"]))
    return f"{place}: {problem['msg']}" if place else problem["msg"]


class Frozen(BaseModel):
    """A checked value that refuses unknown keys."""

    model_config = ConfigDict(frozen=True, extra="forbid")


class Design(Frozen):
    """The choices behind a test.

    Attributes
    ----------
    songs
        The most songs to use, one excerpt each.
    trials_per_listener
        Give each listener a balanced subset of this many songs instead of all.
    paper
        The paper's set-up: the 3.5 kHz anchor alone, which webMUSHRA then makes itself.
    """

    songs: int = Field(default=10, ge=1, le=MAX_SONGS)
    trials_per_listener: int | None = Field(default=None, ge=1)
    seed: int = 0
    paper: bool = False
    title: str = Field(default="Listening test", min_length=1, max_length=200)
    question: str = Field(default=QUESTION, min_length=1, max_length=2_000)
    consent: str = Field(default=CONSENT, min_length=1, max_length=20_000)

    @classmethod
    def checked(cls, **values: object) -> Self:
        """A design from a user's values; None stands for the default, and a wrong one is an `InputError`."""
        try:
            return cls.model_validate({key: value for key, value in values.items() if value is not None})
        except ValidationError as error:
            raise InputError(f"Wrong setting, {first_problem(error)}.") from error

    @property
    def anchors(self) -> tuple[str, ...]:
        """The anchors that are rated."""
        return (LOW_ANCHOR,) if self.paper else (MID_ANCHOR, LOW_ANCHOR)


class Level(Frozen):
    """A stimulus's loudness as rendered (None if silent), and the gain that matched it to the others."""

    loudness_lufs: float | None
    gain_db: float


class Item(Frozen):
    """One song's excerpt. ``key`` stands for the song wherever a listener could look."""

    key: str = Field(pattern=r"^[a-z0-9]+$")
    song: str
    start_s: float
    duration_s: float
    levels: dict[str, Level]


class Plan(Frozen):
    """Everything about a test but its audio and its ratings.

    Attributes
    ----------
    keys
        The opaque name of each condition.
    rendering
        See `Head.description`.
    headroom_db
        The gain that every stimulus got on top of its own, so that none clips.
    """

    version: Literal[1] = 1
    id: str = Field(pattern=r"^[a-z0-9]+$")
    design: Design
    keys: dict[str, str]
    items: tuple[Item, ...]
    rendering: str
    target_lufs: float
    headroom_db: float
    notes: tuple[str, ...]

    @property
    def trials_per_listener(self) -> int:
        """How many songs each listener rates."""
        return min(self.design.trials_per_listener or len(self.items), len(self.items))

    def audio(self, item: Item, condition: str) -> Path:
        """A stimulus's file, relative to `CONFIGS`."""
        return Path(self.id, f"{item.key}_{self.keys[condition]}.wav")


def read_plan(folder: Path) -> Plan:
    """The plan of a folder that `create_test` wrote."""
    path = folder / PLAN_FILE
    if not path.is_file():
        raise InputError(f"{folder} is not a listening test: it has no {PLAN_FILE}. See bench listen create.")
    try:
        return Plan.model_validate_json(path.read_bytes())
    except ValidationError as error:
        raise InputError(f"{path} is damaged or from a later release ({first_problem(error)}).") from error
