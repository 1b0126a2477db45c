"""The "gcv" method: one window length, with λ and the basis width chosen in each window."""
