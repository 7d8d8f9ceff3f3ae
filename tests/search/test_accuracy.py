"""Fails when the default search gets worse, on synthetic tables whose truth is known."""

from statistics import geometric_mean

import numpy as np
from scipy.special import softmax

from gmbl import Dataset, Model

NUMBERS = {
    "friedman": lambda x: 10 * np.sin(np.pi * x[0] * x[1]) + 20 * (x[2] - 0.5) ** 2 + 10 * x[3],
    "ridge": lambda x: 8 * np.tanh(3 * (x[0] + x[1] - x[2] - x[3])),
    "growth": lambda x: np.exp(2 * x[0] + x[1]),
}
LOGITS = {
    "disc": lambda x: [0 * x[0], 4 - 30 * ((x[0] - 0.5) ** 2 + (x[1] - 0.5) ** 2)],
    "planes": lambda x: [6 * x[0], 6 * x[1], 3 * x[2] + 3 * x[3]],
}


def draw(random, rows):
    return random.random((5, rows))


def test_numbers_stay_near_the_truth():
    random, errors = np.random.default_rng(0), []
    for truth in NUMBERS.values():
        x, new = draw(random, 300), draw(random, 1000)
        model = Model.search(Dataset(x.T, truth(x) + random.normal(0, 0.5, 300)))
        errors.append(np.sqrt(np.mean((model.predict(new.T).values[:, 0] - truth(new)) ** 2)))
    assert geometric_mean(errors) < 0.25


def test_class_probabilities_stay_near_the_truth():
    random, errors = np.random.default_rng(0), []
    for logits in LOGITS.values():
        x, new = draw(random, 400), draw(random, 1000)
        chances, wanted = (softmax(np.transpose(logits(each)), axis=1) for each in (x, new))
        classes = (random.random((400, 1)) > chances.cumsum(axis=1)).sum(axis=1)
        found = Model.search(Dataset(x.T, classes, classify=True)).predict(new.T).probabilities
        errors.append(np.sqrt(np.mean((found - wanted) ** 2)))
    assert geometric_mean(errors) < 0.063
