"""Recognising the columns that a prediction of ours added to a file."""

from collections.abc import Collection

from gmbl.data.table import Table

_BESIDE_PREDICTION = ("_low", "_high", "_mean_low", "_mean_high", "_noise")


def own_columns(table: Table, outputs: Collection[str] = ()) -> set[int]:
    """Y_pred is one only if Y is in the table or among `outputs`; the others follow a Y_pred."""
    keys = [name.casefold() for name in table.names]
    predicted = {*keys, *(name.casefold() for name in outputs)}
    found = set()
    for prediction, key in enumerate(keys):
        if not key.endswith("_pred"):
            continue
        output = key.removesuffix("_pred")
        if output in predicted:
            found.add(prediction)
        names = {output + suffix for suffix in _BESIDE_PREDICTION} | {"status"}
        later = range(prediction + 1, len(keys))
        found |= {p for p in later if keys[p] in names or keys[p].startswith(f"d{output}/d")}
        shares = {p for p in later if keys[p].startswith("p_")}
        classes = table.columns[prediction].labels()[1] if shares else []
        # A pressure p_in is no probability, unless something was predicted to be "in".
        if any(keys[p].endswith(f"_{name.casefold()}") for p in shares for name in classes[:1]):
            found |= shares
    return found
