"""The results published in "ImmersiveFlow: Stereo-to-7.1.4 Spatial Audio Generation with Flow Matching".

They were measured by the paper's authors on private music. Reports show them only as a labelled aside.
"""

from immersiveflow.core.layout import LAYOUTS

CHANNELS = LAYOUTS["7.1.4"].names
#: Table 1 as printed: for each metric and system, the twelve channels.
TABLE_1 = {
    "ViSQOL ↑": {
        "Halo Upmix": "4.071 4.068 4.279 4.710 3.291 3.305 4.098 4.092 3.627 3.613 3.665 3.666",
        "WavDSP UpMix": "3.716 3.686 4.250 4.688 3.270 3.292 4.039 4.048 3.665 3.688 3.807 3.829",
        "ImmersiveFlow-mel": "4.402 4.402 4.346 4.710 3.261 3.273 4.153 4.155 3.689 3.699 3.898 3.895",
        "ImmersiveFlow": "3.980 3.967 4.303 4.700 3.289 3.301 4.223 4.218 3.879 3.885 3.955 3.964",
    },
    "PAM ↑": {
        "Halo Upmix": "0.811 0.838 0.815 0.493 0.771 0.792 0.722 0.736 0.354 0.354 0.354 0.354",
        "WavDSP UpMix": "0.828 0.829 0.730 0.542 0.674 0.696 0.722 0.716 0.776 0.728 0.745 0.748",
        "ImmersiveFlow-mel": "0.803 0.816 0.589 0.513 0.526 0.557 0.312 0.301 0.437 0.409 0.457 0.413",
        "ImmersiveFlow": "0.749 0.751 0.759 0.504 0.646 0.634 0.680 0.681 0.770 0.751 0.759 0.791",
    },
    "FAD-CLAP ↓": {
        "Halo Upmix": "0.042 0.043 0.511 0.374 0.200 0.210 0.367 0.385 1.143 1.140 1.056 1.044",
        "WavDSP UpMix": "0.119 0.126 0.816 1.026 0.239 0.237 0.639 0.620 0.470 0.458 0.535 0.532",
        "ImmersiveFlow-mel": "0.012 0.013 0.294 0.119 0.116 0.117 0.199 0.199 0.170 0.168 0.210 0.198",
        "ImmersiveFlow": "0.045 0.046 0.129 0.020 0.097 0.100 0.093 0.097 0.113 0.118 0.111 0.096",
    },
    "MAD-MERT ↓": {
        "Halo Upmix": "0.029 0.031 3.922 5.504 2.335 2.988 1.307 1.059 5.504 5.504 5.504 5.504",
        "WavDSP UpMix": "1.609 2.316 4.821 5.504 4.787 4.866 3.156 2.345 4.113 4.891 4.793 4.906",
        "ImmersiveFlow-mel": "0.001 0.001 3.572 3.206 2.803 2.461 1.261 0.819 2.503 3.056 2.818 2.735",
        "ImmersiveFlow": "0.028 0.067 1.567 0.677 1.303 0.631 1.045 1.615 1.003 0.764 1.368 0.761",
    },
}
#: Table 2 as printed: each system's mean rating, then its p-values against `TABLE_2_RIVALS`.
TABLE_2_RIVALS = ("Halo", "Flow-mel", "Flow-VAE")
TABLE_2 = {
    "WavDSP": ("29.02", "1.07e-33", "3.50e-7", "9.57e-27"),
    "Halo": ("80.62", "", "3.40e-14", "2.00e-2"),
    "Flow-mel": ("50.56", "", "", "5.77e-9"),
    "Flow-VAE": ("73.04", "", "", ""),
}
