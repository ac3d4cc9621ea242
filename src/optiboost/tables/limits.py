"""Input size limits, as documented in docs/data-files.md."""

from optiboost.data.errors import TableError

MAX_FILE_BYTES = 32 * 2**30
MAX_ROW_BYTES = 2_000_000
MAX_COLUMNS = 20_000
MAX_TRAINING_CELLS = 500_000_000
MAX_SHEET_CELLS = 50_000_000
MAX_WORKBOOK_BYTES = 2 * 2**30
# Tables compress about 10:1, or some tens to 1 if nearly constant. Decompression bombs reach 1000:1.
MAX_COMPRESSION_RATIO = 400
MIN_DECOMPRESSION_LIMIT = 64 * 2**20


def compute_block_scale(n_columns: int) -> int:
    """Return the block size multiplier, which grows with `n_columns` since each column of a block has a fixed cost."""
    return min(4, 1 + n_columns // 1_000)


def check_limit(amount: int, limit: int, description: str) -> None:
    if amount > limit:
        raise TableError(f"the limit of {limit:,} {description} is exceeded")


def compute_decompression_limit(compressed_size: int) -> int:
    return max(MIN_DECOMPRESSION_LIMIT, MAX_COMPRESSION_RATIO * compressed_size)


def check_compression_ratio(compressed_size: int, uncompressed_size: float) -> None:
    if uncompressed_size > compute_decompression_limit(compressed_size):
        raise TableError(
            f"the file decompresses to over {MAX_COMPRESSION_RATIO} times its size; "
            f"if you trust it, save it as plain CSV"
        )
