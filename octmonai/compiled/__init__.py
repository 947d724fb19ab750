"""The small U-Nets' forward pass on a CPU, in Numba and without torch."""
