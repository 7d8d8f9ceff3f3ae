"""A Parquet file, decoded by pyarrow."""

from typing import Any

import numpy as np

from gmbl.data.cells import Notation
from gmbl.data.formats import Request
from gmbl.data.formats.records import open_file
from gmbl.data.frames import store
from gmbl.data.table import MAX_COLUMNS, Collector, Origin, Stored, Table
from gmbl.data.text import Dialect, plain, tidy
from gmbl.errors import GmblError


def read(request: Request) -> Table:
    try:
        import pyarrow as arrow
        from pyarrow.parquet import ParquetFile
    except ImportError:
        raise GmblError(
            f'To read {request.name}, install pyarrow: pip install "pyarrow>=17"'
        ) from None
    try:
        with open_file(request.path) as file:
            described = ParquetFile(file)
            fields = described.schema_arrow
            _refuse_too_large(described.metadata, request)
            # As dictionaries, texts that repeat are held once.
            flat = [field.name for field in fields if not arrow.types.is_nested(field.type)]
            frame = ParquetFile(file, read_dictionary=flat).read()
    except (arrow.ArrowException, OSError) as error:
        raise GmblError(f"Cannot read {request.name} as Parquet: {plain(str(error))}") from None

    # pandas puts a frame's index last, where it would pass for the output.
    index = [
        n for n in (fields.pandas_metadata or {}).get("index_columns", []) if isinstance(n, str)
    ]
    order = sorted(range(len(fields)), key=lambda position: fields[position].name not in index)
    order = [
        position for position in order if not fields[position].name.startswith("__index_level_")
    ]
    rows = np.arange(1, len(frame) + 1, dtype=np.int32)
    return Table(
        [tidy(fields[position].name) for position in order],
        [
            _stored(frame.column(position), fields[position].type, request.name)
            for position in order
        ],
        Origin(request.name, rows, Notation(), noun="row"),
        Dialect(encoding=request.encoding),
        obstacle="it is a Parquet file",
    )


def _refuse_too_large(metadata: Any, request: Request) -> None:
    if metadata.num_columns > MAX_COLUMNS:
        raise GmblError(f"{request.name} has more columns than the limit of {MAX_COLUMNS:,}.")
    groups = map(metadata.row_group, range(metadata.num_row_groups))
    encoded = sum(group.total_byte_size for group in groups)
    if max(encoded, 8 * metadata.num_rows * metadata.num_columns) > request.memory_limit():
        raise request.too_large("If the rows are real, save them as CSV.")


def _stored(column: Any, declared: Any, source: str) -> Stored:
    import pyarrow as arrow

    types = arrow.types
    is_category = types.is_dictionary(declared)
    kind = declared.value_type if is_category else declared
    if types.is_nested(kind) or "binary" in str(kind):  # Fit to be ignored, and for nothing else.
        words = Collector()
        words.add_words(["" if cell is None else str(cell) for cell in column.to_pylist()])
        return words.stored()._replace(kind="text")
    if not (types.is_dictionary(column.type) and "string" in str(kind)):
        stored = store(column, source)
        return stored._replace(kind="text") if is_category else stored
    words = Collector()
    for chunk in column.chunks:
        texts = [*(text.strip() for text in chunk.dictionary.to_pylist()), ""]
        words.add_words([texts[code] for code in chunk.indices.fill_null(-1).to_pylist()])
    return words.stored()._replace(kind="text" if is_category else None)
