"""How kernels are compiled, and the machine operations that they use. Only this room imports Numba."""
