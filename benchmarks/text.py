"""Compare `Linear` and free text with scikit-learn's logistic regression with a cross-validated penalty.

All fits use one core, and `Linear` has nine voters, as in the default.
The baseline encodes text as TF-IDF of character 3- and 4-grams.
"""

import argparse
import pickle
import time
import tracemalloc

import numpy as np
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from threadpoolctl import threadpool_limits

from benchmarks.common import format_duration, make_table, print_header, print_row
from optiboost import Linear, OptimalBoostClassifier

N_WORDS = 20_000
TEST_ROWS = 5000


def make_texts(n_rows, n_classes, n_words=8, seed=0):
    """Generate texts of synthetic words with Zipf frequencies, perturbed per class."""
    vocabulary_rng = np.random.default_rng(n_classes)
    syllables = [consonant + vowel for consonant in "bcdfghjklmnprstvwz" for vowel in "aeiou"]
    words = np.array(
        ["".join(vocabulary_rng.choice(syllables, vocabulary_rng.integers(1, 5))) for _ in range(N_WORDS)], object
    )
    class_word_weights = np.exp(0.7 * vocabulary_rng.standard_normal((n_classes, N_WORDS))) / np.arange(3, N_WORDS + 3)
    rng = np.random.default_rng(seed)
    y = rng.integers(n_classes, size=n_rows)
    texts = np.empty(n_rows, object)
    for label, word_weights in enumerate(class_word_weights):
        sampled_words = rng.choice(words, (np.count_nonzero(y == label), n_words), p=word_weights / word_weights.sum())
        texts[y == label] = [" ".join(row) for row in sampled_words]
    return texts, y


def make_tuned_regression(transformer):
    penalties = {"C": [0.01, 0.1, 1, 10, 100]}
    search = GridSearchCV(LogisticRegression(max_iter=300), penalties, scoring="neg_log_loss", cv=3)
    return make_pipeline(transformer, search)


def make_optiboost_model(learner=None, **parameters):
    return OptimalBoostClassifier(learner, n_jobs=1, random_state=0, **parameters)


def time_call(call, *arguments):
    start = time.process_time()
    result = call(*arguments)
    return result, format_duration(time.process_time() - start)


def report_model(dataset_name, name, model, X, y):
    """Fit `model` and print its metrics on the last `TEST_ROWS` rows."""
    _, fit_time = time_call(model.fit, X[:-TEST_ROWS], y[:-TEST_ROWS])
    probabilities, predict_time = time_call(model.predict_proba, X[-TEST_ROWS:])
    error = np.mean(probabilities.argmax(axis=1) != y[-TEST_ROWS:])
    loss = log_loss(y[-TEST_ROWS:], probabilities)
    size = f"{len(pickle.dumps(model)) / 1e6:.2f} MB"
    print_row(dataset_name, name, fit_time, predict_time, f"{error:.1%}", f"{loss:.3f}", size)


def compare_models(text_model):
    print_header("Data", "Model", "`fit`", f"`predict_proba` of {TEST_ROWS:,}", "Error", "Log loss", "Pickle")
    for n_rows, n_columns, n_classes in [(2000, 30, 2), (2000, 30, 5), (50_000, 100, 5)]:
        X, y = make_table(n_rows + TEST_ROWS, n_columns, n_classes)
        dataset_name = f"{n_rows:,} × {n_columns} numbers, {n_classes} classes"
        report_model(dataset_name, "`Linear`", make_optiboost_model(Linear(), n_voters=9), X, y)
        report_model(dataset_name, "scikit-learn", make_tuned_regression(StandardScaler()), X, y)
    for n_rows, n_classes in [(2000, 2), (2000, 12), (20_000, 4)]:
        texts, y = make_texts(n_rows + TEST_ROWS, n_classes)
        dataset_name = f"{n_rows:,} texts, {n_classes} classes"
        report_model(dataset_name, "`Linear`", make_optiboost_model(Linear(), n_voters=9), texts[:, None], y)
        report_model(dataset_name, "The default", make_optiboost_model(), texts[:, None], y)
        if text_model:
            report_model(
                dataset_name,
                "The default with embeddings",
                make_optiboost_model(text_model=text_model),
                texts[:, None],
                y,
            )
        vectoriser = TfidfVectorizer(analyzer="char_wb", ngram_range=(3, 4), sublinear_tf=True)
        report_model(dataset_name, "scikit-learn", make_tuned_regression(vectoriser), texts, y)


def measure_peak_memory(sizes):
    print_header("Texts of 4 words", "Text", "The default's peak memory in `fit`")
    for n_rows in sizes:
        texts, y = make_texts(n_rows, 2, n_words=4)
        tracemalloc.start()
        make_optiboost_model().fit(texts[:, None], y)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        print_row(f"{n_rows:,}", f"{sum(map(len, texts)) / 1e6:.1f} MB", f"{peak / 1e6:.0f} MB")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--text-model", help="also time a fit with this sentence-embedding model")
    parser.add_argument("--memory", type=int, nargs="+", metavar="ROWS", help="measure memory instead")
    arguments = parser.parse_args()
    texts, y = make_texts(500, 3)
    make_optiboost_model().fit(texts[:, None], y)  # Loads the kernels.
    make_optiboost_model(Linear()).fit(*make_table(500, 5))
    with threadpool_limits(1):
        if arguments.memory:
            measure_peak_memory(arguments.memory)
        else:
            compare_models(arguments.text_model)


if __name__ == "__main__":
    main()
