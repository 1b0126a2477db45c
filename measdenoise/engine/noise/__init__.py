"""The noise model: a spectrum that changes slowly, times a level that may change quickly."""

from measdenoise.engine.noise.reference import learn_noise

__all__ = ["learn_noise"]
