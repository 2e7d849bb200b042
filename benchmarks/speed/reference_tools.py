"""Runs in the reference tools' environment: drives fadtk, msclap, PAM, mad-metric and mauve-text.

Their constructors download models, so those are bypassed; the code that loads a checkpoint, reads audio and
computes is theirs. Each request is a line ``[function, arguments...]``.
"""

import json
import os
import re
import sys
import time
from collections.abc import Callable
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from types import SimpleNamespace
from typing import Any
from unittest import mock

import numpy as np
import soundfile
import torch

_PROMPTS = ["the sound is clear and clean.", "the sound is noisy and with artifacts."]
_MERT = {
    **{"hidden_size": 1024, "num_hidden_layers": 24, "num_attention_heads": 16, "intermediate_size": 4096},
    **{"do_stable_layer_norm": True, "conv_pos_batch_norm": False},
}
Embed = Callable[[str], Any]
_loaded: dict[str, Embed] = {}


def _prepare() -> Any:
    """Make the tools importable beside a CPU build of torch, and return transformers."""
    spec = find_spec("torchaudio")
    for library in Path(str(spec and spec.origin)).parent.glob("lib/*.so"):
        library.unlink()  # they need CUDA, and resampling does without them
    import torchaudio
    import transformers

    def load(path: str, **_: object) -> tuple[torch.Tensor, int]:
        samples, rate = soundfile.read(path, dtype="float32", always_2d=True)
        return torch.from_numpy(samples.T), rate

    def save(path: str, samples: torch.Tensor, rate: int, **_: object) -> None:  # rounds as FFmpeg does
        soundfile.write(path, np.rint(samples.numpy().T * 32768).clip(-32768, 32767).astype(np.int16), rate)

    torchaudio.load, torchaudio.save = load, save
    for name in ("Bert", "Roberta", "Bart", "Hubert", "Wav2Vec2", "GPT2", "Auto"):
        getattr(transformers, f"{name}Model")  # before they can see the stand-in for torchvision
    for name in ("Bert", "Roberta", "Bart"):
        getattr(transformers, f"{name}Tokenizer").from_pretrained = lambda *_: None
    roberta = transformers.RobertaConfig(vocab_size=50265, max_position_embeddings=514, type_vocab_size=1)
    transformers.RobertaModel.from_pretrained = lambda *_: transformers.RobertaModel(roberta)
    transformers.AutoModel.from_pretrained = lambda *_: transformers.GPT2Model(transformers.GPT2Config())
    tokenizer = transformers.AutoTokenizer.from_pretrained
    transformers.AutoTokenizer.from_pretrained = lambda _: tokenizer("openai-community/gpt2")
    for part in ("", ".ops", ".ops.misc", ".transforms", ".datasets"):
        sys.modules[f"torchvision{part}"] = mock.MagicMock(__spec__=None)
    return transformers


def _fadtk(loader: Any) -> Embed:
    tool = import_module("fadtk").FrechetAudioDistance(loader, load_model=False)
    return lambda wav: loader._get_embedding(tool.load_audio(wav))


def _laion(name: str, path: str | None, _: str | None) -> tuple[Any, Embed]:
    import fadtk
    import laion_clap

    loader = fadtk.CLAPLaionModel.__new__(fadtk.CLAPLaionModel)
    fadtk.ModelLoader.__init__(loader, name, 512, 48_000)
    loader.type, loader.model_file, loader.device = name.rpartition("-")[2], path, "cpu"
    with mock.patch.object(laion_clap.CLAP_Module, "load_ckpt") if path is None else mock.MagicMock():
        loader.load_model()
    return loader.model.model, _fadtk(loader)


def _processor(path: str | None, **usual: object) -> Any:
    """Read the preprocessor file beside a checkpoint as the tools do, or else take the usual settings."""
    kind = _transformers.Wav2Vec2FeatureExtractor
    if path and Path(path).with_name("preprocessor_config.json").is_file():
        return kind.from_pretrained(Path(path).parent)
    return kind(**usual)


def _w2v2(_: str, path: str | None, __: str | None) -> tuple[Any, Embed]:
    from fadtk import W2V2Model

    loader, config = W2V2Model("base", 12), _transformers.Wav2Vec2Config()
    loader.processor = _processor(path, sampling_rate=16_000)
    if path:
        loader.model = _transformers.Wav2Vec2Model.from_pretrained(Path(path).parent, config=config)
    return _transformers.Wav2Vec2ForCTC(config), _fadtk(loader)


def _mert(_: str, path: str | None, code: str | None) -> tuple[Any, Embed]:
    import librosa
    from mad_metric.embedding_models import MERT330M

    if code:
        sys.path.append(f"{code}/scripts")
        config = import_module("mert_hf.configuration_MERT").MERTConfig
        kind = import_module("mert_hf.modeling_MERT").MERTModel
    else:
        config, kind = _transformers.HubertConfig, _transformers.HubertModel
    tool = MERT330M.__new__(MERT330M)
    tool.sr, tool.device = 24_000, "cpu"
    tool.model = (
        kind.from_pretrained(Path(path).parent, config=config(**_MERT)) if path else kind(config(**_MERT))
    )
    tool.processor = _processor(path, sampling_rate=24_000, do_normalize=False)
    return tool.model, lambda wav: tool.get_embedding([librosa.load(wav, sr=tool.sr)[0]], 24, "max")


def _pam(_: str, path: str | None, code: str | None) -> tuple[Any, Embed]:
    import msclap
    import torchaudio

    if code and path:
        sys.path.append(code)
        pam = import_module("PAM").PAM(path)

        def with_pam(wav: str) -> Any:
            files = import_module("dataset").ExampleDatasetFiles([wav])
            return pam.evaluate(*files.collate([files[0]])[1:])[1][0][:, None]

        return pam.clap, with_pam
    with mock.patch("torch.load", return_value={"model": {}}) if path is None else mock.MagicMock():
        clap = msclap.CLAP(path or "none", version="2023")
    prompts, size = clap.get_text_embeddings(_PROMPTS), 7 * 44_100

    def with_msclap(wav: str) -> Any:
        wave = torchaudio.transforms.Resample(48_000, 44_100)(torchaudio.load(wav)[0][0])
        chunks = [part if len(part) == size else wave[-size:] for part in wave.split(size)]
        batch = torch.stack(chunks) if len(wave) >= size else wave.repeat(size // len(wave) + 1)[None, :size]
        return clap.compute_similarity(clap._get_audio_embeddings(batch[:, None]), prompts).softmax(1)[:, :1]

    return clap.clap, with_msclap


_TOOLS = {"clap": _laion, "w2v2": _w2v2, "mert": _mert, "msclap": _pam}


def template(name: str, fixed: str, out: str) -> dict[str, list[int]]:
    """A model's tensor names and shapes. Those whose names match ``fixed`` are saved to ``out``."""
    state = _TOOLS[name.partition("-")[0]](name, None, None)[0].state_dict()
    torch.save({key: tensor for key, tensor in state.items() if re.search(fixed, key)}, out)
    return {key: list(tensor.shape) for key, tensor in state.items()}


def load(name: str, path: str, code: str | None) -> None:
    """Load a checkpoint, in place of the last."""
    _loaded.clear()
    _loaded["embed"] = _TOOLS[name.partition("-")[0]](name, path, code)[1]


def embed(wav: str, out: str) -> float:
    """Save a mono file's embedding, before any rounding to float16, and return the CPU seconds."""
    began = time.process_time()
    np.save(out, _loaded["embed"](wav).numpy())
    return time.process_time() - began


def fad(reference: list[str], estimate: list[str]) -> float:
    """Fadtk's distance between two lists of stored embeddings."""
    import fadtk

    statistics = (fadtk.calculate_embd_statistics_online(files) for files in (reference, estimate))
    return float(fadtk.calc_frechet_distance(*next(statistics), *next(statistics)))


def mad(reference: str, estimate: str) -> float:
    """mauve-text's divergence between two stored matrices, called as mad-metric calls it."""
    import mauve

    return float(
        -np.log(mauve.compute_mauve(p_features=np.load(estimate), q_features=np.load(reference)).mauve)
    )


if __name__ == "__main__":
    answers, sys.stdout = sys.stdout, Path(os.devnull).open("w", encoding="utf-8")  # noqa: SIM115 - they print
    torch.set_grad_enabled(False)
    _transformers = _prepare()
    requests = SimpleNamespace(template=template, load=load, embed=embed, fad=fad, mad=mad)
    for line in sys.stdin:
        function, *arguments = json.loads(line)
        answers.write(json.dumps(getattr(requests, function)(*arguments)) + "\n")
        answers.flush()
