"""A synthetic chemical process for gresp's tutorial: a formula plus noise, not measurements.

    python reactor.py TEMP TIME CATALYST     prints one run's yield and impurity, in percent
    python reactor.py RUNS.csv               plays the lab: fills in the file's pending runs

TEMP is in degrees Celsius, TIME in minutes and CATALYST in grams a litre. Other columns of RUNS
have no effect. The noise depends only on the settings and the row, so that the tutorial always
shows the same numbers.
"""

import csv
import math
import random
import sys


def react(temp: float, time: float, catalyst: float, run: int = 0) -> tuple[str, str]:
    """Heat and time stand in for each other; too much of either makes the impurity."""
    heat, wait, dose = (temp - 174) / 20, (time - 52) / 30, (catalyst - 2.6) / 1.5
    miss = 1.1 * heat**2 + 0.8 * wait**2 + 0.7 * dose**2 + 0.7 * heat * wait
    noise = random.Random(f"{temp} {time} {catalyst} {run}")
    measured = 91 * math.exp(-miss / 12) + noise.gauss(0, 0.5)
    impurity = 3.6 * math.exp(0.5 * heat + 0.2 * wait + 0.1 * dose + noise.gauss(0, 0.02))
    return f"{measured:.1f}", f"{impurity:.2f}"


def fill_in(path: str) -> None:
    with open(path, newline="") as file:
        rows = list(csv.DictReader(file))
    for run, row in enumerate(rows):
        if not row["yield"]:
            settings = (float(row[name]) for name in ("temp", "time", "catalyst"))
            row["yield"], row["impurity"] = react(*settings, run)
    with open(path, "w", newline="") as file:
        writer = csv.DictWriter(file, rows[0], lineterminator="\n")
        writer.writeheader()
        writer.writerows(rows)


if __name__ == "__main__":
    if len(sys.argv) == 2:
        fill_in(sys.argv[1])
    elif len(sys.argv) == 4:
        print(*react(*map(float, sys.argv[1:])))
    else:
        sys.exit(__doc__)
