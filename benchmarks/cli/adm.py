"""The command ``bench adm``."""


def adm() -> None:
    """Not built yet."""
    raise NotImplementedError
