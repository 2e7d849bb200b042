"""Runs in another ViSQOL's environment: scores the pairs that it is sent, and times only the scoring."""

import json
import sys
import time
from collections.abc import Callable
from importlib import import_module
from typing import Any

import numpy as np


def _scorer(tool: str) -> Callable[[Any, Any], float]:
    if tool == "google":
        return lambda reference, estimate: import_module("speequal.visqol").audio(
            reference, estimate, fs=48_000
        )
    api = import_module("visqol").VisqolApi()
    api.create(mode="audio")
    return lambda reference, estimate: api.measure_from_arrays(reference, estimate, 48_000).moslqo


def main() -> None:
    """Answer each line, a path to a reference and its estimates, with their scores and the CPU seconds."""
    score = _scorer(sys.argv[1])
    for line in sys.stdin:
        reference, *estimates = np.load(json.loads(line)).astype(np.float64)
        began = time.process_time()
        scores = [float(score(reference, estimate)) for estimate in estimates]
        sys.stdout.write(json.dumps([scores, time.process_time() - began]) + "\n")
        sys.stdout.flush()


if __name__ == "__main__":
    main()
