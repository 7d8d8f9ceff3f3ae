"""Synthetic groups and series, whose truth is known."""

import numpy as np
import pandas as pd

from gmbl import Dataset


def dataset(table):
    return Dataset(table.iloc[:, :-1], table.iloc[:, -1]).with_gaps()


def patients(seed, count=30, visits=6, label="P{:03}".format, first=0, between=8.0):
    """A level for each patient, with a deviation of `between`, and noise of 2."""
    random = np.random.default_rng(seed)
    patient = np.repeat(np.arange(count), visits)
    age, level = random.integers(30, 70, count), random.normal(0, between, count)
    dose = random.uniform(0, 10, len(patient)).round(2)
    pressure = 100 + 0.5 * age[patient] - 2 * dose + level[patient]
    columns = {"patient": [label(first + each) for each in patient], "age": age[patient]}
    noise = random.normal(0, 2, len(patient))
    return pd.DataFrame(columns | {"dose": dose, "pressure": pressure + noise})


def growth(seed, count=24, visits=8):
    """Repeated measures: each numbered animal has its own line, and noise of 1."""
    random = np.random.default_rng(seed)
    animal, week = np.divmod(np.arange(count * visits), visits)
    start, rate = random.normal(50, 5, count), random.normal(3, 1, count)
    weight = start[animal] + rate[animal] * week + random.normal(0, 1, len(week))
    return pd.DataFrame({"animal": animal + 1, "week": week, "weight": weight})


def walk(seed, days=120):
    """A random walk with steps of 1."""
    dates = np.datetime64("2023-01-01") + np.arange(days)
    price = 100 + np.random.default_rng(seed).normal(size=days).cumsum()
    return pd.DataFrame({"date": dates, "price": price})


def stores(seed, count=4, months=48):
    """Each has a level that wanders. They share a season and a rise, and have noise of 2."""
    random = np.random.default_rng(seed)
    store, month = np.divmod(np.arange(count * months), months)
    level = random.uniform(100, 400, (count, 1)) + random.normal(0, 1.5, (count, months)).cumsum(1)
    sales = level.ravel() + 15 * np.sin(month * np.pi / 6) + 0.5 * month
    columns = {
        "store": np.array([f"Store {chr(65 + each)}" for each in range(count)])[store],
        "month": (np.datetime64("2020-01") + month).astype("M8[D]"),
    }
    return pd.DataFrame(columns | {"sales": sales + random.normal(0, 2, len(sales))})


def split_in_time(table, column, periods):
    later = table[column].isin(np.unique(table[column])[-periods:])
    return table[~later], table[later]


def error_and_coverage(model, table):
    answer, y = model.predict(table.iloc[:, :-1], interval=True), table.iloc[:, -1:].to_numpy()
    covered = (answer.low <= y) & (y <= answer.high)
    return float(np.sqrt(np.mean((answer.values - y) ** 2))), float(covered.mean())
