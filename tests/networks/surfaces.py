import numpy as np

SELECTIONS = ["gcv", "loo", "risk", "evidence", "sparse"]
NOISE = 0.05


def surface(inputs):
    return np.sin(3 * inputs[:, 0]) * np.exp(inputs[:, 1])


def draw(count=150, seed=0, truth=surface, noise=NOISE, columns=2):
    random = np.random.default_rng(seed)
    inputs = random.random((count, columns))
    return inputs, truth(inputs) + random.normal(0, noise, count)


TESTS = draw(500, seed=99)[0]


def error(model, truth=surface, inputs=TESTS):
    return np.sqrt(np.mean((model.predict(inputs) - truth(inputs)) ** 2))
