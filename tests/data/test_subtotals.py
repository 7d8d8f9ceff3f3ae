"""Rows that sum up parts of a table, and ordinary rows that only look so."""

import numpy as np
import pytest


def parts(seed=0, sizes=(6, 1, 4, 9)):
    random = np.random.default_rng(seed)
    return {
        name: random.uniform(1, 9, (size, 2)).round(2)
        for name, size in zip("ABCD", sizes, strict=False)
    }


def line(label, values):
    return f"{label},{values[0]:.2f},{values[1]:.2f}\n"


def block(name, values):
    return "".join(line(name, row) for row in values)


LAYOUTS = {
    "excel": lambda name, v: block(name, v) + line(f"{name} Total", v.sum(0)),
    "another language": lambda name, v: block(name, v) + line(f"Razem {name}", v.sum(0)),
    "one label": lambda name, v: block(name, v) + line("Zwischensumme", v.sum(0)),
    "no label": lambda name, v: block(name, v) + line("", v.sum(0)),
    "above": lambda name, v: line(f"{name} Ergebnis", v.sum(0)) + block(name, v),
    "numbered rows": lambda name, v: (
        "".join(line(f"S{ord(name)}{i}", row) for i, row in enumerate(v)) + line("Suma", v.sum(0))
    ),
}


@pytest.mark.parametrize("has_grand_total", [False, True])
@pytest.mark.parametrize("layout", LAYOUTS)
def test_subtotals_are_skipped(read, layout, has_grand_total):
    data = np.vstack([*parts().values()])
    text = "g,a,y\n" + "".join(LAYOUTS[layout](*part) for part in parts().items())
    table = read(text + (line("Gesamtergebnis", data.sum(0)) if has_grand_total else ""))
    assert table.column("y").numbers().tolist() == data[:, 1].tolist()
    assert "rows of statistics among the data" in table.notices[0] and table.obstacle


def test_several_statistics_and_levels(read):
    groups, text = list(parts(sizes=(5, 5, 6, 4)).items()), "g,a,y\n"
    for name, v in groups:
        text += block(name, v) + line("Mean", v.mean(0)) + line("SD", v.std(0, ddof=1))
    assert len(read(text)) == 20
    text = "g,a,y\n"
    for index, part in enumerate(groups):
        text += LAYOUTS["excel"](*part)
        if index % 2:
            text += line("Site Total", part[1].sum(0) + groups[index - 1][1].sum(0))
    assert len(read(text)) == 20 and len(read("# totals: keep\n" + text)) == 26


def test_a_label_alone_makes_no_subtotal(read):
    text = "".join(block(name, v) + line("Total N", v.max(0) + 1) for name, v in parts().items())
    assert len(read("g,a,y\n" + text)) == 24


@pytest.mark.parametrize("results", [[""] * 5, [3.1, 4.7, 5.2, 9.9, 8.8], ["good"] * 4 + ["bad"]])
def test_the_centre_run_of_each_block_stays(read, results):
    runs = ["corner,10,100", "corner,30,100", "corner,10,300", "corner,30,300", "centre,20,200"]
    results = [*results[:3], results[4], results[3]]
    text = "".join(f"{run},{result}\n" for run, result in zip(runs, results, strict=True))
    assert len(read("kind,a,b,y\n" + text)) == 5
    if results[0]:
        assert len(read("kind,a,b,y\n" + 3 * text)) == 15


def test_named_rows_of_small_counts_stay(read):
    for seed in range(40):
        random = np.random.default_rng(seed)
        names = ["".join(random.choice(list("abcdefgh"), 6)) for _ in range(30)]
        values = random.integers(0, 2 + seed, 30) / (1 + 9 * (seed % 2))
        assert len(read("name,y\n" + "".join(map("{},{}\n".format, names, values)))) == 30
