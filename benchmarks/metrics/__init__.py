"""The metrics. Importing one is cheap: its kernels and models load when it first scores."""
