"""Side-by-side comparisons with other tools, each run as ``python -m benchmarks.speed.<name>``."""
