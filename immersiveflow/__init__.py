"""ImmersiveFlow: stereo-to-7.1.4 upmixing. `immersiveflow.core` is what every other package shares."""
