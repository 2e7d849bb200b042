"""A test's settings and its key: which file is which condition. Listeners never see it."""

from pathlib import Path
from typing import Literal, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from immersiveflow.core.errors import InputError
from listening_test.ratings import HIDDEN_STEREO, LOW_ANCHOR, MID_ANCHOR, REFERENCE

PLAN_FILE = "plan.json"
#: The stimuli's folder. It holds no names, and is what is copied into a webMUSHRA checkout.
CONFIGS = Path("webmushra", "configs")
MAX_SONGS = 50
MAX_SIGNALS = 12  # BS.1534-3, counting the hidden reference and the anchors
#: An excerpt's least and greatest length, and the greatest that BS.1534-3 recommends, in seconds.
MIN_EXCERPT_S, MAX_EXCERPT_S, RECOMMENDED_EXCERPT_S = 2, 30, 12

Playback = Literal["headphones", "speakers"]

QUESTION = (
    "Compare each version with the reference, and rate its overall quality: the sound itself, "
    "and how well it is placed outside your head."
)
SPEAKERS_QUESTION = (
    "Compare each version with the reference, and rate its overall quality: the sound itself, "
    "and how well it is placed around you."
)
PREFERENCE_QUESTION = "Compare each version with the stereo. How much better or worse do you like it?"
CONSENT = (
    "You will compare short pieces of music. Your ratings, the time they take, the code you "
    "enter and your playback settings are stored by the person running this test, and may be published "
    "without your name. Taking part is voluntary, and you may stop at any time."
)


def first_problem(error: ValidationError) -> str:
    """Return the first complaint of a failed validation as one line."""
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
    seconds
        The length of an excerpt.
    playback
        Binaural stimuli for ``headphones``, or one channel for each of the ``speakers``.
    preference
        Listeners say how much better or worse than the stereo each version is, instead of comparing it with
        a reference. A test made from a run on stereo songs is always of this kind.
    title, question, consent
        What listeners read, as plain text. The default question suits the kind of test.

    Examples
    --------
    >>> Design(playback="speakers", seconds=20).anchors
    ('anchor70', 'anchor35')
    """

    songs: int = Field(default=10, ge=1, le=MAX_SONGS)
    trials_per_listener: int | None = Field(default=None, ge=1)
    seed: int = 0
    paper: bool = False
    seconds: float = Field(default=10, ge=MIN_EXCERPT_S, le=MAX_EXCERPT_S)
    playback: Playback = "headphones"
    preference: bool = False
    title: str = Field(default="Listening test", min_length=1, max_length=200)
    question: str | None = Field(default=None, min_length=1, max_length=2_000)
    consent: str = Field(default=CONSENT, min_length=1, max_length=20_000)

    @classmethod
    def checked(cls, **values: object) -> Self:
        """Make a design from a user's values. None is the default, and a wrong one raises `InputError`."""
        try:
            return cls.model_validate({key: value for key, value in values.items() if value is not None})
        except ValidationError as error:
            raise InputError(f"Wrong setting, {first_problem(error)}.") from error

    @property
    def anchors(self) -> tuple[str, ...]:
        """The anchors that are rated."""
        return (LOW_ANCHOR,) if self.paper or self.preference else (MID_ANCHOR, LOW_ANCHOR)

    @property
    def comparison(self) -> str:
        """The condition that listeners can also play openly, and with which they compare the others."""
        return HIDDEN_STEREO if self.preference else REFERENCE

    @property
    def asked(self) -> str:
        """The question that listeners are asked."""
        usual = SPEAKERS_QUESTION if self.playback == "speakers" else QUESTION
        return self.question or (PREFERENCE_QUESTION if self.preference else usual)

    @property
    def suits_webmushra(self) -> bool:
        """Whether webMUSHRA can run it, which has neither a preference scale nor a routing of speakers."""
        return self.playback == "headphones" and not self.preference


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
    version
        1 had no playback on speakers, no preference tests and no choice of length.
    channels
        The speaker behind each channel of a stimulus; L and R for headphones.
    keys
        The opaque name of each condition.
    rendering
        How the stimuli were made; for headphones, see `Head.description`.
    headroom_db
        The gain that every stimulus got on top of its own, so that none clips.
    """

    version: Literal[1, 2] = 2
    id: str = Field(pattern=r"^[a-z0-9]+$")
    design: Design
    channels: tuple[str, ...] = ("L", "R")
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
        """Return a stimulus's file, relative to `CONFIGS`."""
        return Path(self.id, f"{item.key}_{self.keys[condition]}.wav")


def read_plan(folder: Path) -> Plan:
    """Read the plan of a folder that `create_test` wrote."""
    path = folder / PLAN_FILE
    if not path.is_file():
        raise InputError(f"{folder} is not a listening test: it has no {PLAN_FILE}. See bench listen create.")
    try:
        return Plan.model_validate_json(path.read_bytes())
    except ValidationError as error:
        raise InputError(f"{path} is damaged or from a later release ({first_problem(error)}).") from error
