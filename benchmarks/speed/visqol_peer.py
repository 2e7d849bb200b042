"""Runs in visqol-python's environment: scores the pairs that it is sent, and times only the scoring."""

import json
import sys
import time

import numpy as np


def main() -> None:
    """Answer each line, a path to a reference and its estimates, with their scores and the CPU seconds."""
    from visqol import VisqolApi

    api = VisqolApi()
    api.create(mode="audio")
    for line in sys.stdin:
        reference, *estimates = np.load(json.loads(line)).astype(np.float64)
        began = time.process_time()
        scores = [api.measure_from_arrays(reference, estimate, 48_000).moslqo for estimate in estimates]
        sys.stdout.write(json.dumps([scores, time.process_time() - began]) + "\n")
        sys.stdout.flush()


if __name__ == "__main__":
    main()
