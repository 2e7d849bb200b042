"""``python -m benchmarks.cli`` is ``bench``."""

from benchmarks.cli import main

main()
