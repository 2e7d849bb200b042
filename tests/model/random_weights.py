"""Seeded random checkpoints with the published names and shapes, at any base width."""

import zlib

import numpy as np
import torch
from scipy.signal import firwin

FILES = {"vae": "autoencoder_music_1320k.ckpt", "mel": "bigvgan_generator.pt"}


def _conv(name, first, second, size, bias):
    shapes = {f"{name}.weight_g": (first, 1, 1), f"{name}.weight_v": (first, second, size)}
    return shapes | ({f"{name}.bias": (bias,)} if bias else {})


def _snake(name, width):
    return {f"{name}.alpha": (width,), f"{name}.beta": (width,)}


def vae_shapes(base=128):
    widths, strides = [base * factor for factor in (1, 1, 2, 4, 8, 16)], (2, 4, 4, 6, 10)
    shapes = _conv("encoder.layers.0", base, 2, 7, base) | _conv("encoder.layers.7", 128, 16 * base, 3, 128)
    shapes |= _conv("decoder.layers.0", 16 * base, 64, 7, 16 * base) | _conv(
        "decoder.layers.7", 2, base, 7, 0
    )
    shapes |= _snake("encoder.layers.6", 16 * base) | _snake("decoder.layers.6", base)
    for n, (narrow, wide, stride) in enumerate(zip(widths, widths[1:], strides, strict=False)):
        down, up = f"encoder.layers.{n + 1}.layers", f"decoder.layers.{5 - n}.layers"
        shapes |= _snake(f"{down}.3", narrow) | _conv(f"{down}.4", wide, narrow, 2 * stride, wide)
        shapes |= _snake(f"{up}.0", wide) | _conv(f"{up}.1", wide, narrow, 2 * stride, narrow)
        for unit in [f"{down}.{k}.layers" for k in (0, 1, 2)] + [f"{up}.{k}.layers" for k in (2, 3, 4)]:
            shapes |= _snake(f"{unit}.0", narrow) | _conv(f"{unit}.1", narrow, narrow, 7, narrow)
            shapes |= _snake(f"{unit}.2", narrow) | _conv(f"{unit}.3", narrow, narrow, 1, narrow)
    return shapes


def bigvgan_shapes(base=1536):
    def activation(name, width):
        filters = dict.fromkeys([f"{name}.upsample.filter", f"{name}.downsample.lowpass.filter"], (1, 1, 12))
        return _snake(f"{name}.act", width) | filters

    shapes = _conv("conv_pre", base, 128, 7, base) | _conv("conv_post", 1, base // 64, 7, 0)
    for n, size in enumerate((16, 8, 4, 4, 4, 4)):
        width = base >> (n + 1)
        shapes |= _conv(f"ups.{n}.0", 2 * width, width, size, width)
        for block, kernel in enumerate((3, 7, 11), 3 * n):
            for k in range(6):
                shapes |= activation(f"resblocks.{block}.activations.{k}", width)
                shapes |= _conv(f"resblocks.{block}.convs{k % 2 + 1}.{k // 2}", width, width, kernel, width)
    return shapes | activation("activation_post", base // 64)


def _draw(name, shape, seed):
    if name.endswith("filter"):
        return torch.tensor(firwin(12, 0.5, window=("kaiser", 4.6638)), dtype=torch.float32).view(shape)
    # Larger gains would amplify rounding, which differs between processors, past the tolerance.
    gain = {"encoder": 0.58, "decoder": 0.72}.get(name.partition(".")[0], 0.75)
    centre, reach = {"weight_g": (gain, 0.2), "bias": (0, 0.03)}.get(name.rpartition(".")[2], (0, 0.5))
    uniform = np.random.default_rng([seed, zlib.crc32(name.encode())]).random(shape, dtype=np.float32)
    return torch.from_numpy(uniform).sub_(0.5).mul_(2 * reach).add_(centre)


def state(shapes, seed=0):
    return {name: _draw(name, shape, seed) for name, shape in shapes.items()}


def write(folder, codec, tensors):
    folder.mkdir(exist_ok=True)
    torch.save({{"vae": "state_dict", "mel": "generator"}[codec]: tensors}, folder / FILES[codec])
    return folder / FILES[codec]


def write_narrow(folder, seed=0):
    write(folder, "vae", state(vae_shapes(2), seed))
    write(folder, "mel", state(bigvgan_shapes(64), seed))
    return folder


def probes():
    """A signal of 4 VAE frames, a VAE latent, a log-mel and a longer signal."""
    rng = np.random.default_rng(0)
    return [
        (rng.random(shape, dtype=np.float32) - 0.5) * scale
        for shape, scale in (((1, 4 * 1920), 1), ((64, 4), 3), ((128, 10), 4), ((1, 12 * 512), 1))
    ]
