"""N-grams as ONNX operators, from raw strings. ONNX itself cannot split a string into characters; ONNX Runtime can."""

from functools import cache

import numpy as np

from optiboost.runtime.onnx_graph import ML_DOMAIN, ONNX_RUNTIME_DOMAIN, GraphBuilder
from optiboost.text.ngrams import NGRAM_NORM, NGrams
from optiboost.text.tokens import MAX_CHARACTERS, MAX_NGRAM_LENGTH, fold_case, fold_width

_CASED_CODE_POINTS = 0x20000  # No higher code point is cased or is whitespace.


@cache
def _get_folding_map(folds_width: bool) -> dict[str, int]:
    """Map each character that tokenisation normalises to its normalised code point."""
    characters = map(chr, range(_CASED_CODE_POINTS))
    folded = (
        (character, " " if character.isspace() else fold_case(fold_width(character) if folds_width else character))
        for character in characters
    )
    return {before: ord(after) for before, after in folded if before != after}


def _build_characters(graph: GraphBuilder, column: int) -> str:
    """Build rows × characters, with a space at each end, and shorter texts right-padded with spaces."""
    space = np.array(" ", object)
    texts = graph("StringConcat", space, graph("Reshape", graph.text_values[column], [-1]))
    characters = graph(
        "Tokenizer", texts, domain=ONNX_RUNTIME_DOMAIN, mark=0, mincharnum=1, pad_value=" ", separators=[""]
    )
    characters = graph("Slice", characters, [0], [1 + MAX_CHARACTERS], [1])
    return graph("Concat", characters, graph.repeat_for_rows(space[None], texts), axis=1)


def _build_code_points(graph: GraphBuilder, ngrams: NGrams) -> str:
    """Build case-folded code points. A character that occurs in no n-gram may be mapped to −1."""
    used_code_points = np.setdiff1d(
        ngrams.characters, [-1, *range(0xD800, 0xE000)]
    ).tolist()  # UTF-8 has no surrogates.
    codes = {chr(code): code for code in used_code_points}
    codes |= {character: code for character, code in _get_folding_map(ngrams.folds_width).items() if chr(code) in codes}
    return graph(
        "LabelEncoder",
        graph.memo.get_or_compute(("characters", ngrams.column), lambda: _build_characters(graph, ngrams.column)),
        domain=ML_DOMAIN,
        keys_strings=list(codes),
        values_int64s=np.array(list(codes.values())),
        default_int64=-1,
    )


def build_ngram_terms(graph: GraphBuilder, ngrams: NGrams) -> str:
    """Build rows × n-grams. No n-gram has an interior space, so counts over the text equal counts within words."""
    lengths = ngrams.lengths
    length_order = np.argsort(lengths, kind="stable")
    pool = ngrams.characters[length_order]
    counts = graph(
        "TfIdfVectorizer",
        _build_code_points(graph, ngrams),
        mode="TF",
        min_gram_length=1,
        max_gram_length=MAX_NGRAM_LENGTH,
        max_skip_count=0,
        pool_int64s=pool[pool >= 0],
        ngram_counts=np.bincount(lengths, lengths, MAX_NGRAM_LENGTH + 1).cumsum()[:-1],
        ngram_indexes=length_order,
    )
    counts = graph.cast(counts, float)
    frequencies = graph("Add", graph("Log", graph("Max", counts, 1.0)), graph("Min", counts, 1.0))
    terms = graph("Mul", frequencies, graph.cast(ngrams.weights, float))
    norms = graph("Sqrt", graph("ReduceSumSquare", terms, [1]))
    return graph("Mul", terms, graph("Div", NGRAM_NORM, graph("Max", norms, 1.0)))
