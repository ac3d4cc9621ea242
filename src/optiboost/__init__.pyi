# The public names. Type checkers read this file, and `__init__.py` imports each name from it on first use.

from optiboost.bounds.certificate import Certificate as Certificate
from optiboost.data.errors import ColumnWarning as ColumnWarning
from optiboost.estimators.adaboost import AdaBoostClassifier as AdaBoostClassifier
from optiboost.estimators.loading import load as load
from optiboost.estimators.margin import WeakLearningWarning as WeakLearningWarning
from optiboost.estimators.optimal import OptimalBoostClassifier as OptimalBoostClassifier
from optiboost.estimators.star import AdaBoostStarClassifier as AdaBoostStarClassifier
from optiboost.labelling.learner import ActiveLearner as ActiveLearner
from optiboost.labelling.pool_file import PoolFile as PoolFile
from optiboost.labelling.project import LabellingProject as LabellingProject
from optiboost.labelling.review.review import Review as Review
from optiboost.labelling.review_project.project import ReviewProject as ReviewProject
from optiboost.labelling.sheet.store import SheetStore as SheetStore
from optiboost.labelling.store import LabelStore as LabelStore
from optiboost.leakage.drift import DriftWarning as DriftWarning
from optiboost.learners.base import WeakLearner as WeakLearner
from optiboost.learners.finite.learner import FiniteClass as FiniteClass
from optiboost.learners.fourier.learner import RandomFeatures as RandomFeatures
from optiboost.learners.linear.learner import Linear as Linear
from optiboost.learners.tree.learner import Stump as Stump
from optiboost.learners.tree.learner import Tree as Tree
from optiboost.serialization import ModelFileError as ModelFileError
from optiboost.training.group_structure import RelatedRowsWarning as RelatedRowsWarning

__version__: str
