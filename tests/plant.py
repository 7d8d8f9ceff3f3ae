"""A synthetic plant, and the one tuned model of it that many tests share."""

import numpy as np

from gmbl import Dataset, Model

HEADER = "note,temp,kind,flow,batch,precision,yield\n"
WILD_ROW = 17


def plant_rows(count, seed):
    """Synthetic: yield = sin(temp / 10) + 2 flow + an offset by kind, and gaps in flow."""
    random = np.random.default_rng(seed)
    temp, flow = random.uniform(20, 80, count).round(2), random.uniform(0, 1, count).round(3)
    kind = random.integers(0, 3, count)
    y = np.sin(temp / 10) + 2 * flow + np.array([0, 1, 3])[kind] + random.normal(0, 0.1, count)
    return [
        [
            f"secret{i % 2}",
            temp[i],
            "abc"[kind[i]],
            flow[i] if i % 15 else "",
            f"B{i // 3}",
            1 + i % 2,
            y[i].round(3),
        ]
        for i in range(count)
    ]


def write_rows(path, rows, header=HEADER):
    path.write_text(header + "".join(",".join(map(str, row)) + "\n" for row in rows))
    return path


def searched(folder):
    """Its rows have groups, weights, gaps, a typo and an unused input."""
    rows = plant_rows(150, 0)
    rows[WILD_ROW][-1] = 412.0
    write_rows(folder / "plant.csv", rows, "# a comment, so that lines are not numbers\n" + HEADER)
    data = Dataset.load(folder / "plant.csv", group="batch", weight="precision")
    model = Model.search(data, max_inputs=3)
    assert model.predictor.used == (False, True, True, True, False)
    assert model.predictor.outliers.rows
    model.save(folder / "plant.json")
    model.save(folder / "plant.gmbl")
    return model, folder, rows
