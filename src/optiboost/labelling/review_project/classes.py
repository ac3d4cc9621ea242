"""The mapping from entered labels to a review's classes."""

from collections import Counter
from collections.abc import Iterable

from optiboost.data.errors import TableError, format_count, format_value, format_values
from optiboost.labelling.class_list import build_undeclared_label_error
from optiboost.labelling.label_normalization import build_canonical_names, normalize_label, validate_new_classes
from optiboost.labelling.review_project.settings import ProjectSettings
from optiboost.labelling.store import DiagnosticHandler


class ClassResolver:
    """A class keeps its first name, because a review treats a change of name as a correction of all its labels."""

    def __init__(self, settings: ProjectSettings, known_classes: Iterable[str]) -> None:
        self._settings = settings
        self._keep_case = settings.column_options["keep_case"]
        self._names = {self._normalize(name): name for name in (*settings.classes, *known_classes)}
        self.positive_class = None
        if (label := settings.positive_class) is not None:
            self.positive_class = self.resolve_trusted({label: "--find"})[label]

    def resolve_trusted(self, locations: dict[str, str]) -> dict[str, str]:
        """Return the class of each label, without a check for typos. `locations` says where each label occurs."""
        for label, name in build_canonical_names(locations.keys(), self._keep_case).items():
            if self._settings.classes and self._normalize(label) not in self._names:
                raise build_undeclared_label_error(label, locations[label], self._settings.classes)
            self._names.setdefault(self._normalize(label), name)
        return {label: self._names[self._normalize(label)] for label in locations}

    def resolve_suggestions(
        self, labels: list[str], missing_markers: frozenset[str], log_diagnostic: DiagnosticHandler
    ) -> list[str | None]:
        """Return each suggestion's class. It is None if the suggestion is missing, or is not a declared class."""
        counts = Counter(labels)
        unknown = [label for label in counts if self._normalize(label) not in self._names]
        undeclared = [label for label in unknown if label not in missing_markers] if self._settings.classes else []
        if undeclared:
            log_diagnostic(
                f"ignored {format_count(sum(map(counts.__getitem__, undeclared)), 'suggestion')} outside --classes: "
                f"{format_values(undeclared)}"
            )
        ignored = {*undeclared, *missing_markers.intersection(unknown)}
        names = self.resolve_trusted({label: "--suggested" for label in counts if label not in ignored})
        return list(map(names.get, labels))

    def resolve_entered(self, labels: dict[str, str]) -> dict[str, str]:
        """Return the class for each key of `labels`. A new class that may be a typo raises `TableError`."""
        known = list(self._names.values())
        example_keys = {label: key for key, label in labels.items()}
        names = self.resolve_trusted(example_keys)
        counts = Counter(names[label] for label in labels.values())
        new_classes = [name for name in counts if name not in known]
        accepted = [*known, *self._settings.confirmed_classes]
        # The known classes get a dominant count, so that any similar new label is questioned.
        counts.update(dict.fromkeys(known, 10 * len(labels)))
        validate_new_classes(counts, accepted, {names[label]: key for label, key in example_keys.items()})
        self._validate_negative_classes(new_classes)
        return {key: names[label] for key, label in labels.items()}

    def validate_positive_class(self, existing_classes: Iterable[str | None]) -> None:
        """Question an undeclared positive class that is not among the pool's labels and suggestions."""
        classes = sorted(set(filter(None, existing_classes)))
        if self.positive_class is None or self.positive_class in classes or len(classes) < 2 or self._settings.classes:
            return
        if self._normalize(self.positive_class) not in map(self._normalize, self._settings.confirmed_classes):
            name = format_value(self.positive_class)
            raise TableError(
                f"--find {name} is not among the existing labels, {format_values(classes)}. Pass one of those or, if "
                f"it is a further class, add --class {name} (confirmed_classes in Python)"
            )

    def _validate_negative_classes(self, new_classes: list[str]) -> None:
        """A synonym of the positive class would count as negative, and make the recall bound meaningless."""
        confirmed_keys = set(map(self._normalize, self._settings.confirmed_classes))
        unconfirmed = [name for name in new_classes if self._normalize(name) not in confirmed_keys]
        if self.positive_class is not None and unconfirmed and len(self._names) > 2:
            others = [name for name in self._names.values() if name != self.positive_class]
            raise TableError(
                f"the review finds the class {format_value(self.positive_class)}, so {format_values(others)} would all "
                "count as negative. Correct the cells or, for a further negative class, pass --class "
                f"{format_value(unconfirmed[0])} (confirmed_classes in Python). The sheet is unchanged"
            )

    def _normalize(self, label: str) -> str:
        return normalize_label(label, self._keep_case)
