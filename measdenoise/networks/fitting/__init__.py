"""Choosing the centres, widths and weights of a network. `training` runs the steps in order.

Throughout, G is the design matrix, G₀ the same among the centres, A the hat matrix, λ the penalty and σ² the variance
of the noise. The deviance is −2 log(evidence) up to a constant, so lower is better.
"""
