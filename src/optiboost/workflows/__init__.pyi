# The public names. `__init__.py` imports each on first use.

from optiboost.workflows.evaluation import FileEvaluation as FileEvaluation
from optiboost.workflows.evaluation import evaluate_file as evaluate_file
from optiboost.workflows.experiments import run_experiment as run_experiment
from optiboost.workflows.inputs import DataFile as DataFile
from optiboost.workflows.inputs import Monitor as Monitor
from optiboost.workflows.prediction import OutputTable as OutputTable
from optiboost.workflows.prediction import PredictionTable as PredictionTable
from optiboost.workflows.prediction import explain_file as explain_file
from optiboost.workflows.prediction import predict_file as predict_file
from optiboost.workflows.prediction import read_importances as read_importances
from optiboost.workflows.report import build_report as build_report
from optiboost.workflows.review_report import build_review_report as build_review_report
from optiboost.workflows.training import TrainingResult as TrainingResult
from optiboost.workflows.training import train_file as train_file
