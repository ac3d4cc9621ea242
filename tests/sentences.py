"""Synthetic support tickets, labelled by topic."""

import numpy as np

from optiboost.data.table import Table

TOPIC_WORDS = [
    ["refund", "invoice", "payment", "charged", "receipt"],
    ["parcel", "courier", "delivery", "tracking", "shipped"],
    ["password", "login", "account", "locked", "username"],
]
FILLER_WORDS = ["my", "the", "please", "help", "with", "today", "again", "about", "where", "is", "not", "still"]


def make_ticket_dataset(n_rows, n_classes=3, seed=0):
    """Return a table with an uninformative numeric column and a text column, and the labels."""
    rng = np.random.default_rng(seed)
    y = rng.integers(n_classes, size=n_rows)
    words = [[*rng.choice(FILLER_WORDS, 5), *rng.choice(TOPIC_WORDS[label], 2)] for label in y]
    messages = np.array([" ".join(rng.permutation(row)).capitalize() for row in words], object)
    return {"amount": rng.random(n_rows), "message": messages}, y


def make_text_table(texts):
    return Table(np.full((len(texts), 1), np.nan), np.zeros(1, bool), {0: np.array(texts, object)})


def make_unicode_texts(n_rows, seed):
    characters = list("abAB İıΣσςéÉ\t\n\u00a0\u3000中文字😀ßẞ\0")
    rng = np.random.default_rng(seed)
    return ["".join(characters[i] for i in rng.integers(len(characters), size=rng.integers(12))) for _ in range(n_rows)]
