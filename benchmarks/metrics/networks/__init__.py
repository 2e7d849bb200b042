"""The metrics' neural networks, for inference only, built straight from their authors' checkpoints."""
