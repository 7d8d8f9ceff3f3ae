"""Small files that unpack to a great deal: what `gmbl describe` takes under a cap of 1 GB."""

import gzip
import subprocess
import sys
import tempfile
import zipfile
from pathlib import Path

import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq

CAP = 2**30
ROWS = b"a,y\n" + b"1,2\n3,5\n" * 10
TEXTS = {
    "small table": ROWS,
    "comments above": b"#\n" * 10**7 + ROWS,
    "comments below": ROWS + b"#\n" * 10**7,
    "comments with commas below": ROWS + b"# a,b,c\n" * 25 * 10**5,
    "long comments": (b"# " + b"a," * 10**6 + b"\n") * 10 + ROWS,
    "blank lines": ROWS + b"\n" * 2 * 10**7,
    "bare separators": ROWS + b",\n" * 10**7,
    "titles": b"title\n" * 3 * 10**6 + ROWS,
    "one line": b"1," * 10**7,
    "wide lines": (b"1," * 10**6 + b"1\n") * 10,
    "one quoted row": ROWS + b'"\n",' * 5 * 10**6,
}


def workbook(path, cells):
    book = openpyxl.Workbook()
    for place, cell in {"A1": "a", "B1": "y", "A2": 1, "B2": 2, **cells}.items():
        book.active[place] = cell
    book.save(path)


def files(folder):
    for name, text in TEXTS.items():
        (path := folder / f"{name}.gz").write_bytes(gzip.compress(text))
        yield path
    for cell in ("B3", "Z100000", "ZZ100000", "XFD1048576"):
        workbook(path := folder / f"last cell {cell}.xlsx", {cell: 1})
        yield path
    with zipfile.ZipFile(folder / "last cell B3.xlsx") as plain:
        path = folder / "long text.xlsx"
        with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as packed:
            for name in plain.namelist():
                packed.writestr(
                    name, plain.read(name).replace(b">a<", b">" + b"a" * 4 * 10**8 + b"<")
                )
    yield path
    path, zeros = folder / "constant.parquet", pa.table({"a": pa.repeat(0, 10**7)})
    with pq.ParquetWriter(path, zeros.schema, compression="zstd") as writer:
        for _ in range(20):
            writer.write_table(zeros, row_group_size=10**7)
    yield path


def describe(path):
    """Linux counts a parent's memory into its child's peak, so a small process is in between."""
    program = (
        "import resource as r, subprocess, sys;"
        f"r.setrlimit(r.RLIMIT_DATA, ({CAP}, {CAP}));"
        "done = subprocess.run([sys.executable, '-m', 'gmbl', 'describe', sys.argv[1]], stdout=-3);"
        "used = r.getrusage(r.RUSAGE_CHILDREN);"
        "print(done.returncode, used.ru_utime + used.ru_stime, used.ru_maxrss / 1024)"
    )
    command = [sys.executable, "-c", program, path.name]
    done = subprocess.run(command, cwd=path.parent, capture_output=True, text=True, check=True)
    code, seconds, megabytes = map(float, done.stdout.split())
    return seconds, megabytes, done.stderr.splitlines()[-1][-70:] if code else "read"


def main():
    with tempfile.TemporaryDirectory() as folder:
        for path in files(Path(folder)):
            seconds, megabytes, outcome = describe(path)
            size = path.stat().st_size / 1000
            print(f"{path.name:32}{size:6.0f} kB{seconds:6.1f} CPU s{megabytes:6.0f} MB  {outcome}")
