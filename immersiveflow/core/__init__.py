"""The shared vocabulary: layouts, audio, datasets, systems, metrics, results and the cache."""

__version__ = "0.3.0"
