"""The compiled pair loop and its kernels."""
