"""Text is recognised by its values, in any storage type and with any word separator. Identifiers are not text."""

import json
import string
import uuid

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from numpy.testing import assert_array_equal

from optiboost import Linear, OptimalBoostClassifier
from optiboost.data.encoding import Encoder
from optiboost.learners.text.terms import NGramTerms
from optiboost.learners.toolkit.arrays import ArrayReader, ArrayWriter
from optiboost.tables import read_training

pytestmark = pytest.mark.filterwarnings("ignore::optiboost.data.errors.ColumnWarning")
WORDS = ["trial", "cohort", "dose", "review", "placebo", "blind", "adult", "child", "acute", "renal", "lung", "heart"]
FULL_WIDTH = {code: code + 0xFEE0 for code in range(0x21, 0x7F)}


def generate_cells(format_cell, row_count=200):
    rng = np.random.default_rng(0)
    return [format_cell(rng.choice(WORDS, 4, replace=False).tolist(), rng) for _ in range(row_count)]


def generate_token(rng, alphabet, length):
    return "".join(rng.choice(list(alphabet), length))


def infer_type_name(cells):
    return Encoder.fit({"x": cells}, text_features="auto")[0].schema["x"].kind


SENTENCES = generate_cells(lambda words, _: " ".join(words))
TEXT_FORMATS = {
    "semicolons": lambda words, _: ";".join(words[:3]),
    "upper-case list": lambda words, _: "|".join(words).upper(),
    "variable length": lambda words, rng: ",".join(words[: rng.integers(1, 5)]),
    "JSON": lambda words, _: json.dumps(words, separators=(",", ":")),
    "URL": lambda words, _: f"https://example.org/{words[0]}/{words[1]}-{words[2]}",
    "URL with one word": lambda words, rng: f"https://example.org/{words[0]}/{rng.integers(10**6)}",
    "URL without scheme": lambda words, rng: f"{words[0]}{rng.integers(99)}.example.org/{words[1]}.php?q={words[2]}",
    "slug": lambda words, _: "_".join(words),
    "full-width": lambda words, _: ";".join(words).translate(FULL_WIDTH),
    "list": lambda words, rng: words[: rng.integers(5)],
    "lists of equal length": lambda words, _: words,
    "tuple": lambda words, _: tuple(words),
    "array": lambda words, _: np.array(words),
}
IDENTIFIER_FORMATS = {
    "e-mail": lambda words, _: f"{words[0]}.{words[1]}@{words[2]}.{words[3]}.org",
    "e-mail list": lambda words, _: f"{words[0]}@{words[1]}.org;{words[2]}@{words[3]}.org",
    "user name": lambda words, _: f"{words[0]}.{words[1]}",
    "UUID": lambda _, rng: str(uuid.UUID(bytes=rng.bytes(16))),
    "MAC address": lambda _, rng: rng.bytes(6).hex(":"),
    "product code": lambda words, rng: f"SKU-{'-'.join(words).upper()}-{rng.integers(999)}",
    "prefixed number": lambda _, rng: f"shop_order_item_{rng.integers(10**6)}",
    "URL of a number": lambda _, rng: f"https://www.example.org/items/view/{rng.integers(10**6)}",
    "short link": lambda _, rng: f"https://example.org/{generate_token(rng, string.ascii_letters, 7)}",
    "random letters": lambda _, rng: "-".join(generate_token(rng, string.ascii_lowercase, n) for n in (3, 4, 3)),
    "code list": lambda _, rng: ";".join(f"E{code}" for code in rng.integers(99, size=4)),
}


@pytest.mark.parametrize("format_cell", TEXT_FORMATS.values(), ids=TEXT_FORMATS)
def test_joined_words_are_text(format_cell):
    assert infer_type_name(generate_cells(format_cell)) == "text"


@pytest.mark.parametrize("row_count", [12, 1500])
@pytest.mark.parametrize("format_cell", IDENTIFIER_FORMATS.values(), ids=IDENTIFIER_FORMATS)
def test_identifiers_are_not_text(format_cell, row_count):
    assert infer_type_name(generate_cells(format_cell, row_count)) == "category"


@pytest.mark.parametrize(
    "convert",
    [
        pd.Categorical,
        lambda cells: pa.array(cells).dictionary_encode(),
        lambda cells: pl.Series(cells, dtype=pl.Categorical),
    ],
)
def test_categorical_dtype_is_inferred_by_its_values(convert):
    assert infer_type_name(convert(SENTENCES)) == "text"
    assert infer_type_name(convert(SENTENCES[:5] * 40)) == "category"


def test_ordered_dtype_is_text_only_with_many_unique_values():
    assert infer_type_name(pd.Categorical(SENTENCES, ordered=True)) == "text"
    assert infer_type_name(pd.Categorical(SENTENCES[:7], ordered=True)) == "ordered"


def test_parquet_dictionary_of_sentences_is_text(tmp_path):
    pq.write_table(pa.table({"x": pd.Categorical(SENTENCES), "y": ["a", "b"] * 100}), tmp_path / "table")
    assert read_training(tmp_path / "table", "y").layout.schema["x"].kind == "text"


@pytest.mark.parametrize("container", [dict, pd.DataFrame, pl.DataFrame, pa.table])
def test_token_lists_are_joined_by_spaces(container):
    _, table = Encoder.fit(container({"x": [["new york", "rain"], None, [], ["sun"]]}), text_features=["x"])
    assert table.texts[0].tolist() == ["new york rain", "", "", "sun"]


def test_list_of_numbers_in_cell_raises():
    with pytest.raises(ValueError, match=r"Column 'x': .* a list of strings or a number, not this list"):
        Encoder.fit(pl.DataFrame({"x": [[1.5], [2.5, 3.5]]}))


def test_missing_text_in_file_is_none(tmp_path):
    (tmp_path / "table").write_text("x,y\nred,a\n,b\ndark blue,a\n")
    table = read_training(tmp_path / "table", "y")
    assert table.layout.schema["x"].kind == "text"
    assert table.columns["x"].tolist() == ["red", None, "dark blue"]


def test_stored_ngrams_without_width_rule_distinguish_full_width_letters():
    encoder, table = Encoder.fit(SENTENCES, text_features="auto")
    writer = ArrayWriter()
    entry = NGramTerms.fit(table, 0, 1000).to_arrays(writer)

    def count_matching_ngrams():
        reader = ArrayReader(writer.get_layout(), b"".join(writer.get_buffers()))
        full_width_table = encoder.transform(["dose".translate(FULL_WIDTH)])
        return NGramTerms.from_arrays(entry, reader, encoder).transform(full_width_table).nnz

    assert count_matching_ngrams() == 7  # " dose " has four 3-grams and three 4-grams.
    del entry["folds_width"]
    assert count_matching_ngrams() == 0


def test_model_learns_from_urls_and_matches_full_width_letters():
    urls = generate_cells(TEXT_FORMATS["URL"])
    y = np.array(["trial" in url or "lung" in url for url in urls])
    model = OptimalBoostClassifier(Linear(), random_state=0).fit({"x": urls[:150]}, y[:150])
    assert model.score({"x": urls[150:]}, y[150:]) > 0.9
    full_width_urls = [url.translate(FULL_WIDTH) for url in urls]
    assert_array_equal(model.predict_proba({"x": full_width_urls}), model.predict_proba({"x": urls}))
