"""A Parquet file, or a folder of them that are the parts of one table. pyarrow decodes them."""

import base64
import os
import re
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import numpy as np

from gmbl.data.cells import Notation
from gmbl.data.formats import Request
from gmbl.data.formats.records import open_file
from gmbl.data.table import MAX_COLUMNS, Collector, Origin, Stored, Table
from gmbl.data.text import Dialect, plain, tidy
from gmbl.data.typed import as_category, store_arrow
from gmbl.errors import GmblError


def read(request: Request) -> Table:
    try:
        import pyarrow as arrow
    except ImportError:
        raise GmblError(
            f'To read {request.name}, install pyarrow: pip install "pyarrow>=17"'
        ) from None
    paths = _parts(request) if os.path.isdir(request.path) else [Path(request.path)]
    try:
        frames, categories = zip(*(_decode(request._replace(path=p)) for p in paths), strict=True)
        frame = (
            arrow.concat_tables(frames, promote_options="permissive") if paths[1:] else frames[0]
        )
        columns = _folder_keys(request, paths, frames, frame.column_names)
        for name, cells in zip(frame.column_names, frame.columns, strict=True):
            stored = store_arrow(cells, request.name)
            columns.append((tidy(name), as_category(stored) if name in categories[0] else stored))
    except (arrow.ArrowException, OSError) as error:
        raise GmblError(f"Cannot read {request.name} as Parquet: {plain(str(error))}") from None
    rows = np.arange(1, len(frame) + 1, dtype=np.int32)
    return Table(
        [name for name, _ in columns],
        [stored for _, stored in columns],
        Origin(request.name, rows, Notation(), noun="row", has_nulls=True),
        Dialect(encoding=request.encoding),
        obstacle="it is a Parquet file",
    )


def _parts(request: Request) -> list[Path]:
    """In the order of their numbers, less the files that writers keep their own records in."""
    folder = Path(request.path)
    endings = ("",) if folder.suffix.lower() in (".parquet", ".pq") else ()
    paths = [
        path
        for path in folder.rglob("*")
        if path.suffix.lower() in (".parquet", ".pq", *endings)
        and not any(part[0] in "._" for part in path.relative_to(folder).parts)
        and path.is_file()
    ]
    if not paths:
        raise GmblError(f"Cannot read {request.name}: it is a directory with no Parquet files.")
    return sorted(paths, key=lambda path: re.sub(r"\d+", lambda n: n[0].zfill(20), str(path)))


def _decode(request: Request) -> tuple[Any, set[str]]:
    """The file's table, and the names of its categories."""
    import pyarrow as arrow
    from pyarrow.parquet import ParquetFile

    with open_file(request.path) as file:
        described = ParquetFile(file)
        _refuse_too_large(described.metadata, request)
        fields = described.schema_arrow
        # As dictionaries, texts that repeat are held once.
        texts = [f.name for f in fields if f.type in (arrow.string(), arrow.large_string())]
        frame = ParquetFile(file, read_dictionary=texts).read()
    # pyarrow restores categories only if they are text, but its record of the types has them all.
    if recorded := (described.metadata.metadata or {}).get(b"ARROW:schema"):
        fields = arrow.ipc.read_schema(arrow.py_buffer(base64.b64decode(recorded)))
    categories = {field.name for field in fields if arrow.types.is_dictionary(field.type)}
    return _index_first(frame), categories


def _index_first(frame: Any) -> Any:
    """pandas puts an index last, where it would pass for the output, or only describes it."""
    index = (frame.schema.pandas_metadata or {}).get("index_columns", [])
    names = frame.column_names
    named = [p for p, name in enumerate(names) if not name.startswith("__index_level_")]
    frame = frame.select(sorted(named, key=lambda position: names[position] not in index))
    for entry in index:
        if isinstance(entry, dict) and entry.get("name") is not None:
            numbers = range(entry["start"], entry["stop"], entry["step"])
            if len(numbers) == len(frame):  # Another tool may have dropped rows since.
                frame = frame.add_column(0, str(entry["name"]), [np.array(numbers)])
    return frame


def _folder_keys(
    request: Request, paths: list[Path], frames: tuple[Any, ...], taken: list[str]
) -> list[tuple[str, Stored]]:
    """The columns that the parts have only in their folders' names, as in year=2026."""
    folders = [path.relative_to(request.path).parts[:-1] for path in paths]
    keys = [dict(name.split("=", 1) for name in names if "=" in name) for names in folders]
    columns = []
    for name in dict.fromkeys(name for found in keys for name in found if name not in taken):
        words = Collector()
        for found, frame in zip(keys, frames, strict=True):
            word = unquote(found.get(name, "")).replace("__HIVE_DEFAULT_PARTITION__", "")
            words.add_words([word] * len(frame))
        columns.append((tidy(unquote(name)), words.stored()))
    return columns


def _refuse_too_large(metadata: Any, request: Request) -> None:
    if metadata.num_columns > MAX_COLUMNS:
        raise GmblError(f"{request.name} has more columns than the limit of {MAX_COLUMNS:,}.")
    groups = map(metadata.row_group, range(metadata.num_row_groups))
    encoded = sum(group.total_byte_size for group in groups)
    if max(encoded, 8 * metadata.num_rows * metadata.num_columns) > request.memory_limit():
        raise request.too_large("If the rows are real, save them as CSV.")
