"""The command that trains ImmersiveFlow."""


def train() -> None:
    """Train ImmersiveFlow on 7.1.4 songs."""
    raise NotImplementedError
