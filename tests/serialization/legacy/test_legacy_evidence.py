"""Evidence in the metadata of a format 2 file is used only for the model that it was measured on."""

import json
import zipfile
from pathlib import Path

import pytest

import optiboost

FIXTURE_DIRECTORY = Path(__file__).parents[2] / "fixtures" / "release_0_2_0"


def read_metadata(file_name):
    return optiboost.load(FIXTURE_DIRECTORY / file_name).metadata_


def load_with_metadata(file_name, metadata, directory):
    path = directory / file_name
    with zipfile.ZipFile(FIXTURE_DIRECTORY / file_name) as source, zipfile.ZipFile(path, "w") as target:
        target.writestr("model.json", json.dumps(json.loads(source.read("model.json")) | {"metadata": metadata}))
        target.writestr("arrays.bin", source.read("arrays.bin"))
    return optiboost.load(path)


@pytest.mark.parametrize("source_name", ["train_unlabelled.model", "label.model"])
@pytest.mark.parametrize("file_name", ["default.model", "compressed.model", "train_time.model"])
def test_metadata_of_another_model_is_not_evidence(source_name, file_name, tmp_path):
    model = load_with_metadata(file_name, read_metadata(source_name), tmp_path)
    assert model.certificate() == optiboost.load(FIXTURE_DIRECTORY / file_name).certificate()


@pytest.mark.parametrize("value", [None, "text", [], {"progress": []}, {"progress": [{"labels": "many"}]}])
def test_user_metadata_under_the_same_keys_is_preserved(value, tmp_path):
    metadata = {"labelling": value, "command_line_figures": value}
    model = load_with_metadata("label.model", metadata, tmp_path)
    assert model.metadata_ == metadata
    assert model.certificate().bound is None


def test_stored_labelling_bound_is_not_reported_for_a_smaller_delta(tmp_path):
    metadata = read_metadata("label.model")
    metadata["labelling"]["progress"][-1]["bound"] = 0.25
    load_with_metadata("label.model", metadata, tmp_path).save(tmp_path / "resaved.model")
    model = optiboost.load(tmp_path / "resaved.model")
    for delta in 0.05, 0.1:
        assert (model.certificate(delta).bound, model.certificate(delta).delta) == (0.25, 0.05)
    assert model.certificate(0.01).bound is None
    assert "delta=0.05" in model.certificate(0.01).basis


def test_disagreements_survive_saving_with_other_metadata(tmp_path):
    model = optiboost.load(FIXTURE_DIRECTORY / "train_unlabelled.model")
    model.save(tmp_path / "resaved.model", metadata={})
    assert "unlabelled rows" in model.certificate().basis
    assert optiboost.load(tmp_path / "resaved.model").certificate() == model.certificate()
