"""Writes oracle_outputs.npz. Run it where diffusers 0.44 and librosa are installed:

python -m tests.model.oracle songgen_vae_keys.tsv

The table gives each published key and diffusers' name for it.
"""

import csv
import sys
from pathlib import Path

import librosa
import numpy as np
import torch
from diffusers import AutoencoderOobleck
from diffusers.models.autoencoders.autoencoder_kl_minimax_h3_audio import MiniMaxH3AudioBigVGANDecoder

from tests.model.random_weights import bigvgan_shapes, probes, state, vae_shapes

signal, latent, mel, longer = probes()
with Path(sys.argv[1]).open() as table:
    names = {row["key"]: row["diffusers_key"] for row in csv.DictReader(table, delimiter="\t")}
vae = AutoencoderOobleck(downsampling_ratios=[2, 4, 4, 6, 10], sampling_rate=48_000)
vae.load_state_dict(
    {
        names[key]: value.view(1, -1, 1) if key.endswith(("alpha", "beta")) else value
        for key, value in state(vae_shapes()).items()
    }
)
vocoder = MiniMaxH3AudioBigVGANDecoder(
    128, 1536, (8, 4, 2, 2, 2, 2), (16, 8, 4, 4, 4, 4), (3, 7, 11), ((1, 3, 5),) * 3
)
vocoder.load_state_dict(state(bigvgan_shapes()))
spectra = librosa.stft(np.pad(longer[0], 768), n_fft=2048, hop_length=512, center=False)
bands = librosa.filters.mel(sr=44_100, n_fft=2048, n_mels=128) @ np.sqrt(np.abs(spectra) ** 2 + 1e-9)
with torch.no_grad():
    posterior = vae.encode(torch.from_numpy(signal).repeat(2, 1)[None]).latent_dist
    np.savez_compressed(
        Path(__file__).with_name("oracle_outputs.npz"),
        vae_encoder=torch.cat([posterior.mean[0], posterior.std[0]]),
        vae_decoder=vae.decode(torch.from_numpy(latent)[None]).sample.mean(dim=1),
        mel_decoder=vocoder(torch.from_numpy(mel)[None])[0],
        log_mel=np.log(np.maximum(bands, 1e-5)),
    )
