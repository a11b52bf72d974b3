"""The largest table that is read. The largest races have some 60,000 finishers and 40 columns."""

from fairjax.errors import InputError

MAX_BYTES = 512 * 2**20
MAX_ROWS = 10_000_000
MAX_COLUMNS = 1_000
MAX_CELLS = 100_000_000
MAX_WORKBOOK_BYTES = 256 * 2**20


def require_size(source: object, size: int, most: int | None = None) -> None:
    """Refuse a file that unpacks to too many bytes."""
    if size > (most := most or MAX_BYTES):
        raise InputError(f"{source} is over the limit of {most >> 20} MiB, unpacked.")


def require_shape(source: object, rows: int, columns: int) -> None:
    """Refuse a table that is too long or too wide."""
    if rows > MAX_ROWS or columns > MAX_COLUMNS or rows * columns > MAX_CELLS:
        raise InputError(
            f"{source} is over the limit of {MAX_ROWS:,} rows, {MAX_COLUMNS:,} columns or {MAX_CELLS:,} cells."
        )
