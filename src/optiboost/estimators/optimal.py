"""Larsen and Ritzert's optimal learner."""

import os
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from numbers import Integral
from typing import ClassVar, Literal, Self

import numpy as np
from numpy.typing import ArrayLike

from optiboost.boosting.config import BoostingConfig
from optiboost.data.containers import resolve_column_indices
from optiboost.data.errors import format_count, warn_at_caller
from optiboost.data.table import Table
from optiboost.estimators.defaults import DEFAULT_VOTERS, create_default_presets
from optiboost.estimators.margin import MarginBooster
from optiboost.estimators.types import AnyLearner, Auto, ClassWeight, Columns, RandomState, TableLike, Verbose
from optiboost.learners.text.learner import TextLearner
from optiboost.learners.text.terms import find_text_model
from optiboost.model.fitted import FittedModel
from optiboost.model.unlabelled import warn_if_batch_drifted
from optiboost.runtime.threads import resolve_thread_count
from optiboost.runtime.validation import ParameterError, validate_parameter
from optiboost.sampling.order import RowOrder
from optiboost.sampling.plans import (
    AllSubSamples,
    BalancedSubSamples,
    Bootstraps,
    FullSample,
    Partition,
    RandomSubSamples,
    SamplingPlan,
)
from optiboost.sampling.recursion import compute_recursion_depth
from optiboost.text.embeddings import TextModel
from optiboost.training.executors import InMemoryTableExecutor, ThreadExecutor
from optiboost.training.fitting import Backend, InMemoryBackend, fit_model, read_training_data
from optiboost.training.group_structure import GroupStructure
from optiboost.training.job import TrainingJob
from optiboost.training.oob_metrics import MAX_OOB_SCORES
from optiboost.training.targets import Targets
from optiboost.training.weighting import Weighting


class OptimalBoostClassifier(MarginBooster):
    """A majority vote of boosted voters, each trained on its own sub-sample of the rows.

    With its defaults it takes a raw table, mixes several weak learners, and gives calibrated probabilities and a
    proven bound on its error. `OptimalBoostClassifier(Stump(max_bins=None), n_voters="all", gamma=g)` is
    Algorithm 2 of Larsen and Ritzert.

    Parameters
    ----------
    estimator : weak learner, list of weak learners or None, default=None
        A built-in learner, a scikit-learn classifier or an object with a `learn` method. The learners of a
        list are boosted separately and mixed within each voter. None mixes trees, `RandomFeatures` and `Linear`.
    n_voters : int, "all" or "auto", default="auto"
        "all" trains on every sub-sample, about m^0.79 of them for m rows. An integer draws that many. "auto" is 9
        for the default mixture, 27 for a given `estimator`, and 5 for a partition.
    sampling : "hanneke", "partition" or "bootstrap", default="hanneke"
        How each voter's rows are sampled: by the paper's Sub-Sample, as disjoint subsets, or with replacement.
    n_estimators : int or "auto", default="auto"
        The maximum number of rounds per voter and learner. With `gamma`, "auto" is the number that the theory
        needs; otherwise it depends on the learner.
    nu : float in (0, 1) or "auto", default="auto"
        How far below the minimum edge the target margin lies. "auto" is half of that edge.
    gamma : float in (0, 0.5) or None, default=None
        The weak learner's assumed advantage. Each voter stops once all its margins reach `gamma / 2`, and one
        `WeakLearningWarning` counts the voters that do not.
    step : "star" or "adaboost", default="star"
        The rule for a hypothesis's weight: that of AdaBoost*_ν, or that of plain AdaBoost.
    weight_cap : float, None or "auto", default="auto"
        The soft margin: no row's weight exceeds this many times its initial weight. "auto" caps only when
        `estimator` and `gamma` are both None.
    max_samples : float in (0, 1], default=1.0
        The size of each bootstrap, as a fraction of the rows.
    categorical_features : "auto", or column names, numbers or a mask, default="auto"
        Columns of codes to treat as categorical, in addition to those inferred from their values.
    text_features : "auto", None, or column names, numbers or a mask, default="auto"
        Columns to read as free text. "auto" detects sentences and irregular names by their values. None reads no text.
    text_model : str, path or None, default=None
        The hub name or directory of a sentence-embedding model for the text. It needs the `embeddings` extra.
        Nothing is downloaded unless it is given.
    id_features : "auto", None, or column names, numbers or a mask, default="auto"
        Columns that only number the records, and are not learned from. "auto" detects integers that never repeat and
        are too dense or too regular to be measurements. None keeps every column.
    independent_rows : bool, default=False
        Declare that the rows are independent draws, even if many are equal or share a value. No groups are inferred.
    shuffle : bool, default=True
        Turn it off only if the rows are already in random order.
    class_weight : dict, "balanced" or None, default=None
        A factor for each label, such as its misclassification cost. It multiplies `sample_weight`.
    sample_weight_cap : float, None or "auto", default="auto"
        In a class of n rows, no row's `sample_weight` exceeds `sample_weight_cap / sqrt(n)` of the total, in the
        default mixture's boosting and in every calibration. At least 1. "auto" is 2, and warns if it clips a weight.
    n_jobs : int or None, default=None
        The number of threads. None uses all available cores. The model does not depend on it.
    random_state : int, generator or None, default=None
        Seeds the shuffle, the sub-samples and the weak learners.
    verbose : bool or "auto", default="auto"
        "auto" shows a progress bar for long fits on a terminal or in a notebook.
    warm_start : bool, default=False
        Keep the fitted voters and add more, up to `n_voters`. The data and other settings must not
        change. The predictions are identical to those of fitting all the voters at once. The certificate of the k-th
        size uses `delta / (k * (k + 1))`, so that any of the sizes may be kept.

    Attributes
    ----------
    classes_ : ndarray
        The labels, sorted.
    oob_score_ : float
        The out-of-bag accuracy, with each row predicted by the voters that were not trained on it.
    oob_decision_function_ : ndarray of shape (n_rows, n_classes)
        The probabilities for those rows.
    schema_ : mapping
        The type that each column was read as.
    voters_ : list of Voter
        Each voter's rows, edges and weights.

    Examples
    --------
    >>> from sklearn.datasets import load_wine
    >>> from optiboost import OptimalBoostClassifier
    >>> X, y = load_wine(return_X_y=True)
    >>> model = OptimalBoostClassifier(random_state=0).fit(X, y)
    >>> model.predict(X[:2])
    array([0, 0])
    >>> model.oob_score_ > 0.9
    True
    """

    # With scikit-learn's metadata routing, a search or a pipeline passes `groups` on without `set_fit_request`.
    __metadata_request__fit: ClassVar[dict[str, bool]] = {"groups": True}

    # Stored outside the fitted model, since a model file must contain no data about an individual training row.
    _oob_probabilities: np.ndarray | None = None

    # Defaults for pickles that were written before these parameters existed.
    id_features: Columns | None = "auto"
    independent_rows: bool = False

    def __init__(
        self,
        estimator: AnyLearner | Sequence[AnyLearner] | None = None,
        n_voters: int | Literal["auto", "all"] = "auto",
        *,
        sampling: Literal["hanneke", "partition", "bootstrap"] = "hanneke",
        n_estimators: int | Auto = "auto",
        nu: float | Auto = "auto",
        gamma: float | None = None,
        step: Literal["star", "adaboost"] = "star",
        weight_cap: float | Auto | None = "auto",
        max_samples: float = 1.0,
        categorical_features: Columns = "auto",
        text_features: Columns | None = "auto",
        text_model: str | os.PathLike[str] | None = None,
        id_features: Columns | None = "auto",
        independent_rows: bool = False,
        shuffle: bool = True,
        class_weight: ClassWeight = None,
        sample_weight_cap: float | Auto | None = "auto",
        n_jobs: int | None = None,
        random_state: RandomState = None,
        verbose: Verbose = "auto",
        warm_start: bool = False,
    ) -> None:
        self.estimator = estimator
        self.n_voters = n_voters
        self.sampling = sampling
        self.n_estimators = n_estimators
        self.nu = nu
        self.gamma = gamma
        self.step = step
        self.weight_cap = weight_cap
        self.max_samples = max_samples
        self.categorical_features = categorical_features
        self.text_features = text_features
        self.text_model = text_model
        self.id_features = id_features
        self.independent_rows = independent_rows
        self.shuffle = shuffle
        self.class_weight = class_weight
        self.sample_weight_cap = sample_weight_cap
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.verbose = verbose
        self.warm_start = warm_start

    def fit(
        self, X: TableLike, y: ArrayLike, sample_weight: ArrayLike | None = None, groups: ArrayLike | None = None
    ) -> Self:
        """Train the voters, and evaluate them on their out-of-bag rows.

        Parameters
        ----------
        X : table
            An array, a sparse matrix, a data frame or a dict of columns.
        y : array-like of shape (n_rows,)
            Labels of any type.
        sample_weight : array-like of shape (n_rows,) or None, default=None
            Their scale does not matter. Rows of weight zero are dropped.
        groups : array-like of shape (n_rows,) or None, default=None
            A value that related rows share, such as a patient ID. A group is either in-bag or out-of-bag as a unit,
            so that the out-of-bag metrics hold for new patients. With None, groups are inferred from duplicates,
            near-duplicates, oversampling and a column that identifies a repeated entity.

        Returns
        -------
        self
            A failed fit leaves the previous model unchanged.

        Warns
        -----
        RelatedRowsWarning
            If groups are inferred. The message names the cause.
        """
        self._check_parameters()
        executor = ThreadExecutor(resolve_thread_count(self.n_jobs))
        return self._fit_with_executor(executor, X, y, sample_weight, groups)

    def _fit_with_executor(
        self,
        executor: InMemoryTableExecutor,
        X: TableLike,
        y: ArrayLike,
        sample_weight: ArrayLike | None,
        groups: ArrayLike | None,
    ) -> Self:
        data = read_training_data(
            X,
            y,
            sample_weight,
            groups,
            self.class_weight,
            categorical_features=self.categorical_features,
            text_features=self.text_features,
        )
        return self._fit_with_backend(
            InMemoryBackend(data, partial(self._create_job, seed=self._resolve_seed()), executor)
        )

    def _encode_batch(self, X: TableLike) -> Table:
        table = self._encode_input(X)
        warn_if_batch_drifted(self._model, table)
        return table

    def _fit_with_backend(self, backend: Backend) -> Self:
        self._warn_if_weights_are_clipped(backend.data.targets)
        encoder = backend.data.encoder
        id_columns = None
        if not (isinstance(self.id_features, str) and self.id_features == "auto"):
            id_columns = tuple(
                resolve_column_indices("id_features", self.id_features, encoder.n_columns, encoder.names)
            )
        if result := fit_model(
            backend,
            self.verbose,
            self._get_warm_start_model(),
            independent_rows=self.independent_rows,
            id_columns=id_columns,
        ):
            self._warn_if_margin_not_reached(result.fitted.ensemble)
            self._fitted, self._oob_probabilities = self._count_warm_start(result.fitted), result.oob_probabilities
        return self

    @property
    def oob_score_(self) -> float:
        """The out-of-bag accuracy, with each row predicted by the voters that were not trained on it.

        Those are a subset of the voters, so it tends to underestimate the full model's accuracy slightly. With
        inferred groups, it is the lower of the accuracies per row and per group.
        """
        evidence = self._model.evidence
        if evidence.is_suppressed:
            return np.nan
        if evidence.oob_score is None:
            raise AttributeError("This model has no oob_score_: it has no out-of-bag metrics.")
        return evidence.oob_score

    @property
    def oob_decision_function_(self) -> np.ndarray:
        """Each training row's probabilities (rows × classes), from the voters that were not trained on it.

        A row that is never out-of-bag has NaN; under the default sampling that is a quarter of the rows. A pickle
        stores this array, and a model file does not.
        """
        evidence = self._model.evidence
        if evidence.is_suppressed:
            return np.broadcast_to(np.nan, (self._model.ensemble.row_order.n_input_rows, len(self._model.classes)))
        if evidence.oob_score is None:
            raise AttributeError("This model has no oob_decision_function_: it has no out-of-bag metrics.")
        if self._oob_probabilities is None:
            raise AttributeError(
                "This model has no oob_decision_function_: it is not stored in a model file, nor for more than "
                f"{MAX_OOB_SCORES:,} rows × classes."
            )
        return self._oob_probabilities

    def oob_interval(self, delta: float = 0.05) -> tuple[float, float]:
        """A confidence interval for the error that `oob_score_` measures: the mean error of the voter groups.

        The full model has more voters and more rows, so its error is usually lower, and may be below the interval.
        The interval is approximate; `certificate` is the proven bound.

        Parameters
        ----------
        delta : float in (0, 1), default=0.05
            The approximate probability that the interval does not contain that error rate.

        Returns
        -------
        low, high : float
            After a fit with weights, they are for the weighted error.

        Raises
        ------
        ValueError
            If the model has no out-of-bag metrics. The message gives the reason.

        Examples
        --------
        >>> from sklearn.datasets import load_wine
        >>> from optiboost import OptimalBoostClassifier
        >>> model = OptimalBoostClassifier(random_state=0).fit(*load_wine(return_X_y=True))
        >>> low, high = model.oob_interval()
        >>> low <= 1 - model.oob_score_ <= high
        True
        """
        validate_parameter("delta", delta, interval="(0, 1)")
        return self._model.evidence.compute_oob_interval(delta)

    def _check_parameters(self) -> None:
        super()._check_parameters()
        validate_parameter("sampling", self.sampling, "hanneke", "partition", "bootstrap")
        validate_parameter("n_voters", self.n_voters, "auto", "all", minimum=1)
        validate_parameter("max_samples", self.max_samples, interval="(0, 1]")
        validate_parameter("independent_rows", self.independent_rows, True, False)
        validate_parameter("sample_weight_cap", self.sample_weight_cap, "auto", None, interval="[1, inf)")
        validate_parameter("shuffle", self.shuffle, True, False)
        validate_parameter("warm_start", self.warm_start, True, False)
        if self.n_voters == "all" and self.sampling != "hanneke":
            raise ParameterError(f'n_voters="all" needs sampling="hanneke"; give a number for {self.sampling!r}.')
        if self.warm_start and self.sampling == "partition":
            raise ParameterError(
                'warm_start cannot be used with sampling="partition", since adding a voter changes every partition.'
            )
        if isinstance(self.estimator, list | tuple) and not self.estimator:
            raise ParameterError("The 'estimator' parameter is an empty list; it needs at least one weak learner.")

    @property
    def _is_default(self) -> bool:
        """Whether it is the default mixture. With `gamma`, or a given `estimator`, it follows the paper."""
        return self.estimator is None and self.gamma is None

    def _apply_sample_weight_cap(self, weighting: Weighting) -> Weighting:
        if isinstance(self.sample_weight_cap, str):
            return weighting
        return replace(weighting, sample_weight_cap=float(self.sample_weight_cap or np.inf))

    def _warn_if_weights_are_clipped(self, targets: Targets) -> None:
        if self.sample_weight_cap != "auto" or targets.weighting.sample_weight is None:
            return
        rows = np.flatnonzero(~targets.zero_weight_mask)
        if clipped_count := targets.weighting.count_clipped_rows(rows, targets.labels[rows]):
            scope = "boosting and calibration" if self._is_default else "calibration"
            warn_at_caller(
                f"sample_weight is clipped for {scope} in {format_count(clipped_count, 'row')} that would dominate "
                "a class. Set sample_weight_cap=None to use the weights as given, or to 2 to accept this.",
                UserWarning,
            )

    def _get_warm_start_model(self) -> FittedModel | None:
        return self._fitted if self.warm_start and self.__sklearn_is_fitted__() else None

    def _count_warm_start(self, fitted: FittedModel) -> FittedModel:
        if not self.warm_start:
            return fitted
        previous = self._get_warm_start_model()
        previous_count = 0 if previous is None else max(1, previous.evidence.warm_start_count)
        return replace(fitted, evidence=replace(fitted.evidence, warm_start_count=previous_count + 1))

    def _resolve_seed(self) -> int:
        previous = self._get_warm_start_model()
        if previous is None:
            return super()._resolve_seed()
        seed = previous.ensemble.plan.seed
        if isinstance(self.random_state, Integral) and self.random_state != seed:
            raise ValueError(
                f"warm_start needs the seed that the model was fitted with, {seed}, but "
                f"random_state={self.random_state}. Set random_state=None to keep the model's seed."
            )
        return seed

    def _create_job(
        self, table: Table, targets: Targets, group_structure: GroupStructure, seed: int
    ) -> tuple[TrainingJob, RowOrder]:
        dropped_rows = np.flatnonzero(targets.zero_weight_mask)
        row_order = RowOrder(
            len(table),
            dropped_rows,
            seed if self.shuffle else None,
            group_structure.units.group_ids,
            group_structure.has_inferred_groups,
        )
        order = row_order.shuffle_rows()
        plan = self._create_plan(order.n_units, seed)
        # A voter group's settings must not depend on its out-of-bag block, not even on that block's group sizes.
        shared_range = plan.get_shared_range()
        rows_per_group = len(order.get_rows(shared_range)) / len(shared_range) if len(shared_range) else 1
        configs = self._create_configs(
            table, round(plan.count_max_training_units() * rows_per_group), len(targets.classes)
        )
        configs = self._wrap_text_learners(configs, table)
        for config in configs:
            config.learner.check(table, len(targets.classes))
        job = TrainingJob(
            table=table,
            labels=targets.labels,
            class_names=targets.classes,
            weighting=self._apply_sample_weight_cap(targets.weighting),
            order=order,
            plan=plan,
            configs=configs,
            calibrates_voter_groups=self._is_default,
            votes_by_voter_group=self._is_default and self.sampling == "hanneke",
        )
        return job, row_order

    def _create_plan(self, n_groups: int, seed: int) -> SamplingPlan:
        requested_n_voters = None if isinstance(self.n_voters, str) else int(self.n_voters)
        if self.sampling == "partition":
            if (requested_n_voters or 0) > n_groups:
                raise ValueError(
                    f"{n_groups} rows or groups cannot be split into n_voters={requested_n_voters} partitions."
                )
            return Partition(n_groups, requested_n_voters or min(5, n_groups), seed)
        n_voters = requested_n_voters or (DEFAULT_VOTERS if self.estimator is None else 27)
        if self.sampling == "bootstrap":
            return Bootstraps(n_groups, n_voters, seed, max(1, round(self.max_samples * n_groups)))
        if compute_recursion_depth(n_groups) == 0:
            return FullSample(n_groups, 1, seed)
        if self.n_voters == "all":
            return AllSubSamples(n_groups, 3 ** compute_recursion_depth(n_groups), seed)
        plan_class = BalancedSubSamples if self._is_default else RandomSubSamples
        return plan_class(n_groups, n_voters, seed)

    def _create_configs(self, table: Table, n_rows: int, n_classes: int) -> tuple[BoostingConfig, ...]:
        """Return each weak learner's boosting configuration, for voter groups of `n_rows` rows."""
        if self.estimator is None:
            previous = self._get_warm_start_model()
            extends_mixture = previous is not None and len(previous.ensemble.boosted_learners) > 1
            requires_mixture = extends_mixture or self.text_model is not None
            presets = create_default_presets(table, n_rows, n_classes, self.gamma is not None, requires_mixture)
            return tuple(self._create_margin_config(learner, n_classes, **settings) for learner, settings in presets)
        estimators = self.estimator if isinstance(self.estimator, list | tuple) else [self.estimator]
        return tuple(self._create_margin_config(learner, n_classes) for learner in estimators)

    def _load_text_model(self, name: str) -> TextModel:
        """Load the text model. A warm start keeps the weights file that the existing voters use."""
        previous = self._get_warm_start_model()
        components = () if previous is None else previous.ensemble.voters.components
        previous_model = find_text_model(component.hypotheses for component in components)
        return TextModel.from_name(name, previous_model)

    def _wrap_text_learners(self, configs: tuple[BoostingConfig, ...], table: Table) -> tuple[BoostingConfig, ...]:
        if not table.texts:
            if self.text_model is not None:
                raise ValueError("text_model was given, but no column was read as text. Name one in text_features.")
            return configs
        text_model = None if self.text_model is None else self._load_text_model(os.fspath(self.text_model))
        return tuple(replace(config, learner=TextLearner(config.learner, text_model)) for config in configs)
