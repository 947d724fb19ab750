"""Vector code in Numba, which nothing but its callers needs to know."""
