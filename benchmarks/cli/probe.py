"""The command ``bench probe``."""


def probe() -> None:
    """Not built yet."""
    raise NotImplementedError
