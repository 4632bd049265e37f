"""How baskets are held: flat arrays, and the kernels that fill them."""
