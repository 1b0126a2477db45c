"""The mathematics of RBF networks: kernels, bases and the criteria that choose λ."""
