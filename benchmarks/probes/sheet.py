"""From one system's output to its data sheet."""

import numpy as np

from benchmarks.probes.measures import FRONT, level_changes, measured_pass
from benchmarks.probes.recognition import envelope_delay, require_probe
from benchmarks.probes.signal import probe_signal
from immersiveflow.core.alignment import estimate_delay
from immersiveflow.core.audio import RATE, Audio, Source, load, require_finite
from immersiveflow.core.resample import resampled
from reports.datasheet_contents import LABELS, QUIET, Sheet

_BLOCK = 5 * RATE
_SAME_DELAY = RATE // 1000


def _in_memory(output: Source, delay: int) -> Audio:
    """Read as much of an output as the signal has, in order and in blocks, since it may be computed."""
    samples = np.empty((len(output.layout), probe_signal().audio.frames), np.float32)
    for start in range(0, samples.shape[1], _BLOCK):
        block = samples[:, start : start + _BLOCK]
        block[:] = output.read(start + delay, start + delay + block.shape[1])
        require_finite(block, output.layout, RATE, start, "Its output")
    return Audio(samples, RATE, output.layout)


def _front_delay(output: Audio) -> float | None:
    """Return by how many samples the dry centred sounds are late in L, C and R, if the waveform shows it."""
    probe = probe_signal()
    span = probe.loud, probe.loud + probe.parts["centred noise"][1]
    dry = load(output, *span)
    dry.samples[~np.isin(dry.layout.names, FRONT)] = 0
    return estimate_delay(load(probe.audio, *span), dry)


def _aligned(output: Source, delay: float | None) -> tuple[Audio, float, bool]:
    """Return an output in time with the signal, its latency in samples, and whether the waveform gave that.

    Loud surrounds with a delay of their own can mislead a search of the fold-down, so the fronts decide.
    """
    latency = envelope_delay(output) if delay is None else delay
    audio = _in_memory(output, round(latency) if delay is None else 0)
    front = _front_delay(audio)
    if front is None or (delay is not None and abs(front) < _SAME_DELAY):
        return audio, latency, delay is not None
    return load(audio, round(front), round(front) + audio.frames), latency + front, True


def measure(output: Source, delay: float | None = 0) -> Sheet:
    """Measure one system's output for the probe signal.

    Parameters
    ----------
    output
        The upmix of ``probe_signal().audio``, in any layout and at any rate, with ``delay`` taken out.
    delay
        The delay that was taken out, in samples at 48 kHz. None means that the waveform showed none and that
        nothing was taken out; the delay is then found from the envelope.

    Raises
    ------
    RenderError
        If the output is not of the probe signal.

    Examples
    --------
    >>> from baselines.upmixers import OpenUpmixer
    >>> sheet = measure(OpenUpmixer("stereo").upmix(probe_signal().audio))
    >>> sheet.values["dry_leak_db"], sheet.values["pumping_db"]
    (-100.0, 0.0)
    """
    probe = probe_signal()
    audio, latency, keeps_waveform = _aligned(resampled(output), delay)
    require_probe(audio)
    quiet, loud = (measured_pass(audio, start) for start in (probe.quiet, probe.loud))
    found = loud.values | level_changes(loud.values, quiet.values)
    found["latency_ms"] = 1000 * latency / RATE
    values = {name: found[name] for name in LABELS if name in found}
    values |= {QUIET + name: quiet.values[name] for name in LABELS if name in quiet.values}
    rounded = {name: round(value, 3) + 0.0 for name, value in values.items()}  # the sum is never -0.0
    return Sheet(rounded, loud.curves, audio.layout.name, keeps_waveform)
