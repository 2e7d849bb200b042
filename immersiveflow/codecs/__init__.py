"""The codecs, which convert between audio and the latents that the flow works on."""

from typing import Literal, get_args

from immersiveflow.codecs.interface import Codec
from immersiveflow.core.audio import Source
from immersiveflow.core.errors import InputError
from immersiveflow.core.weights import WeightStore

__all__ = ["CODECS", "Codec", "CodecName", "open_codec", "round_trip"]

CodecName = Literal["vae", "mel", "mask"]
CODECS: tuple[CodecName, ...] = get_args(CodecName)


def open_codec(
    name: CodecName, weights: WeightStore | None = None, device: str = "cpu", space: str | None = None
) -> Codec:
    """Return a codec by name. Its weights are looked for only when they are needed.

    Parameters
    ----------
    name
        ``vae``, ``mel`` or ``mask``.
    weights
        Where to find the pretrained networks of ``vae`` and ``mel``.
    device
        Where to run those networks.
    space
        A checkpoint's `Codec.space`, which selects the version of ``mask`` that it was trained on.

    Examples
    --------
    >>> open_codec("mask").space()
    'mask 2'
    """
    if name not in CODECS:
        raise InputError(f"There is no codec {name!r}. Choose from {', '.join(CODECS)}.")
    if name == "mask":
        from immersiveflow.codecs.mask import LogMask, Mask

        return LogMask() if space == LogMask().space() else Mask()
    from immersiveflow.codecs.pretrained import Mel, Vae

    return (Vae if name == "vae" else Mel)(weights or WeightStore(), device)


def round_trip(codec: Codec, reference: Source, stereo: Source) -> Source:
    """Encode a 7.1.4 reference and decode it: what a perfect model in this codec's space would give."""
    return codec.decode(lambda first, last: codec.encode(reference, first, last)[0], stereo)
