"""Writes the synthetic datafiles in this folder: ./run python datafiles/generate.py"""

import sys
from pathlib import Path

import numpy as np


def garden(rng):
    water = rng.uniform(2, 20, 120).round(1)
    fertilizer = rng.uniform(0, 80, 120).round()
    sun = rng.uniform(3, 11, 120).round(1)
    vigor = np.exp(-(((water - 12) / 7) ** 2)) * (1 - np.exp(-sun / 5))
    height = 30 + vigor * (90 + 0.9 * fertilizer) + rng.normal(0, 3, 120)
    crop = 0.5 + 6 * vigor * np.exp(-(((fertilizer - 35) / 35) ** 2)) + rng.normal(0, 0.15, 120)
    return (
        ["Synthetic tomato plots: litres a week, grams, hours a day; cm and kg.", "format: iiioo"],
        {
            "water": water,
            "fertilizer": fertilizer,
            "sun": sun,
            "height": height.round(1),
            "crop": crop.round(2),
        },
    )


def arm(rng):
    """The torque at the shoulder of a rigid two-link arm that moves in a vertical plane."""
    shoulder, elbow = rng.uniform(-1.5, 1.5, (2, 500)).round(3)
    speed1, speed2 = rng.uniform(-3, 3, (2, 500)).round(3)
    accel1, accel2 = rng.uniform(-6, 6, (2, 500)).round(3)
    mass1, mass2, length1, length2, gravity = 2.0, 1.5, 0.5, 0.4, 9.81
    coupling = mass2 * length1 * length2
    torque = (
        (mass1 + mass2) * length1**2 * accel1
        + mass2 * length2**2 * (accel1 + accel2)
        + coupling * np.cos(elbow) * (2 * accel1 + accel2)
        - coupling * np.sin(elbow) * (2 * speed1 + speed2) * speed2
        + (mass1 + mass2) * gravity * length1 * np.cos(shoulder)
        + mass2 * gravity * length2 * np.cos(shoulder + elbow)
    )
    return (
        ["Synthetic two-link robot arm: rad, rad/s and rad/s^2; shoulder torque in N m."],
        {
            "angle1": shoulder,
            "angle2": elbow,
            "speed1": speed1,
            "speed2": speed2,
            "accel1": accel1,
            "accel2": accel2,
            "torque": (torque + rng.normal(0, 0.2, 500)).round(3),
        },
    )


def sparse(rng):
    x = rng.uniform(0, 1, (8, 400)).round(3)
    y = 10 * np.sin(np.pi * x[0] * x[2]) + 20 * (x[4] - 0.5) ** 2 + 8 * x[6]
    return (
        ["Synthetic: y depends on x1, x3, x5 and x7. The other four inputs are noise."],
        {f"x{i + 1}": x[i] for i in range(8)} | {"y": (y + rng.normal(0, 0.5, 400)).round(3)},
    )


def main(folder):
    for seed, make in enumerate([garden, arm, sparse]):
        comments, columns = make(np.random.default_rng(seed))
        np.savetxt(
            folder / f"{make.__name__}.mbl",
            np.column_stack(list(columns.values())),
            fmt="%g",
            header="\n".join([*comments, " ".join(columns)]),
        )


if __name__ == "__main__":
    main(Path(sys.argv[1]) if sys.argv[1:] else Path(__file__).parent)
