"""Detection of repeated and nearly equal texts, by MinHash of word pairs with locality-sensitive hashing."""

import re
import unicodedata
import zlib
from functools import partial
from itertools import chain

import numpy as np

from optiboost.data.sample_groups import find_connected_groups
from optiboost.data.table import Table
from optiboost.leakage.chunked_table import ChunkedTable
from optiboost.leakage.duplicates import MIN_DUPLICATE_FRACTION, MIN_GROUPS
from optiboost.leakage.row_hashes import mix_bits
from optiboost.runtime.chunks import make_chunk_slices

# Scripts without spaces have one token per character.
_TOKEN_PATTERN = re.compile(r"[\u0e00-\u0eff\u3040-\u30ff\u3400-\u9fff]|[^\W\u0e00-\u0eff\u3040-\u30ff\u3400-\u9fff]+")
_MAX_CHARACTERS = 2000
_SAMPLE_SIZE = 200
_MIN_PROSE_TOKENS = 5
_MIN_DOCUMENT_TOKENS = 15
_BOILERPLATE_FRACTION = 0.2
_MAX_RELATIVE_SIZE = 8
_N_BANDS = 21
_BAND_SIZE = 3
_MIN_DUPLICATE_SIMILARITY = 0.5  # Jaccard
_MIN_NEIGHBOUR_SIMILARITY = 0.3


def _hash_word_pairs(texts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the hash of each word with its successor, and the index of its text. A text without words is one word."""
    token_lists = [
        _TOKEN_PATTERN.findall(unicodedata.normalize("NFKC", text[:_MAX_CHARACTERS]).casefold()) or [ascii(text)]
        for text in texts.tolist()
    ]
    lengths = np.fromiter(map(len, token_lists), np.intp, len(texts))
    hashes = np.fromiter(map(zlib.crc32, map(str.encode, chain.from_iterable(token_lists))), np.uint64, lengths.sum())
    successors = np.roll(hashes, -1)
    successors[lengths.cumsum() - 1] = 0
    return (mix_bits(hashes << 32 | successors) >> 32).astype(np.uint32), np.arange(len(texts)).repeat(lengths)


def _compute_signatures(table: Table, column: int, boilerplate: np.ndarray) -> np.ndarray:
    """Return each text's MinHash signature, ignoring the `boilerplate` word pairs unless it has no others."""
    multipliers = (mix_bits(np.arange(_N_BANDS * _BAND_SIZE)) | 1).astype(np.uint32)
    signatures = np.empty((len(table), len(multipliers)), np.uint16)
    for rows in make_chunk_slices(len(table), 1, 2048):
        hashes, text_indices = _hash_word_pairs(table.texts[column][rows])
        is_selected = ~np.isin(hashes, boilerplate)
        is_selected |= np.bincount(text_indices, is_selected)[text_indices] == 0
        hashes, starts = hashes[is_selected], np.unique(text_indices[is_selected], return_index=True)[1]
        for index, multiplier in enumerate(multipliers):
            signatures[rows, index] = np.minimum.reduceat(hashes * multiplier, starts)
    signatures[table.texts[column] == ""] = 0
    return signatures


def _find_candidate_pairs(signatures: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Link the consecutive texts that agree on a band, which keeps the number of pairs linear."""
    pair_codes = []
    for band in np.split(signatures, _N_BANDS, axis=1):
        keys = band.astype(np.int64) @ (1 << 16 * np.arange(_BAND_SIZE))
        order = np.argsort(keys, kind="stable")
        is_equal = keys[order[1:]] == keys[order[:-1]]
        pair_codes.append(order[:-1][is_equal] * len(signatures) + order[1:][is_equal])
    return np.divmod(np.unique(np.concatenate(pair_codes)), len(signatures))


def find_similar_texts(table: ChunkedTable, column: int, rows: np.ndarray, is_only_column: bool) -> np.ndarray | None:
    """Return each row's cluster of nearly equal texts, or None if such texts are rare or may be coincidences.

    `rows` are distinct and in random order. Beside other columns, short texts are names rather than documents.
    """
    sample = table.select_rows(rows[:_SAMPLE_SIZE]).texts[column]
    sample = np.array(sorted(set(sample.tolist()) - {""}), object)
    if len(sample) < MIN_GROUPS:
        return None
    hashes, text_indices = _hash_word_pairs(sample)
    if not is_only_column and len(hashes) < _MIN_PROSE_TOKENS * len(sample):
        return None
    pairs, n_texts = np.unique(np.unique(hashes + (text_indices << 32)) & (2**32 - 1), return_counts=True)
    boilerplate = pairs[n_texts >= max(MIN_GROUPS, _BOILERPLATE_FRACTION * len(sample))]

    signatures = table.map_rows(partial(_compute_signatures, column=column, boilerplate=boilerplate))
    is_present = signatures.any(axis=1)
    signature_hashes = np.concatenate(
        [signatures[chunk] @ mix_bits(np.arange(signatures.shape[1])) for chunk in make_chunk_slices(*signatures.shape)]
    )
    _, first_rows, signature_ids = np.unique(signature_hashes, return_index=True, return_inverse=True)
    signatures = signatures[first_rows]
    first, second = _find_candidate_pairs(signatures)
    similarities = np.zeros(len(first))
    for chunk in make_chunk_slices(len(first), signatures.shape[1]):
        similarities[chunk] = (signatures[first[chunk]] == signatures[second[chunk]]).mean(axis=1)
    is_duplicate = similarities >= _MIN_DUPLICATE_SIMILARITY
    cluster_ids = find_connected_groups(len(signatures), first[is_duplicate], second[is_duplicate])

    # Templates and paraphrases also give similar texts, but with a continuum of less similar ones around them.
    is_neighbour = (similarities >= _MIN_NEIGHBOUR_SIMILARITY) & (cluster_ids[first] != cluster_ids[second])
    isolated_sizes = np.bincount(cluster_ids[signature_ids], is_present)
    isolated_sizes[cluster_ids[np.append(first[is_neighbour], second[is_neighbour])]] = 0
    n_duplicates = isolated_sizes[isolated_sizes > 1] - 1
    if len(n_duplicates) < MIN_GROUPS or n_duplicates.sum() < MIN_DUPLICATE_FRACTION * len(table):
        return None
    sizes = np.bincount(cluster_ids[signature_ids], is_present)
    # Beside other columns, a few short and very frequent texts are the names of categories.
    may_be_category = not is_only_column and len(hashes) < _MIN_DOCUMENT_TOKENS * len(sample)
    if may_be_category and 4 * sizes[sizes > _MAX_RELATIVE_SIZE * np.median(sizes)].sum() > sizes.sum():
        return None
    return np.where(is_present, cluster_ids[signature_ids], np.nan)
