"""The sizes beyond which a file is refused."""

MAX_COLUMNS = 10_000
MAX_LEVELS = 1_000
MAX_LINE_LENGTH = 4_000_000
