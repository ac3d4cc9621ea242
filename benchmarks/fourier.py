"""`RandomFeatures` alone, as the default model uses it: one round for nine voters, on one thread and on two."""

from sklearn.metrics import log_loss

from benchmarks.common import format_duration, make_table, measure_min_times, print_header, print_row
from optiboost import OptimalBoostClassifier, RandomFeatures


def measure_shape(n_rows, n_columns, n_classes):
    X, y = make_table(n_rows, n_columns, n_classes)
    X_test, y_test = make_table(20_000, n_columns, n_classes, seed=1)
    one_thread_model = OptimalBoostClassifier(RandomFeatures(), 9, n_estimators=1, n_jobs=1, random_state=0)
    two_thread_model = OptimalBoostClassifier(RandomFeatures(), 9, n_estimators=1, n_jobs=2, random_state=0)
    calls = {
        "fit": lambda: one_thread_model.fit(X, y),
        "two threads": lambda: two_thread_model.fit(X, y),
        "predict": lambda: one_thread_model.predict_proba(X_test),
        "explain": lambda: one_thread_model.explain(X_test[:100]),
    }
    seconds = measure_min_times(calls, seconds=0)
    loss = log_loss(y_test, one_thread_model.predict_proba(X_test))
    print_row(f"{n_rows:,}", n_columns, n_classes, *map(format_duration, seconds.values()), f"{loss:.3f}")


def main():
    print_header("Rows", "Columns", "Classes", "Fit", "Two threads", "Predict 20,000 rows", "Explain 100", "Log loss")
    for shape in [(500, 10, 2), (2000, 10, 2), (2000, 60, 2), (2000, 20, 10), (30_000, 20, 2)]:
        measure_shape(*shape)


if __name__ == "__main__":
    main()
