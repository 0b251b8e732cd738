"""The choice of the model and the schema for a data set."""

import json
from dataclasses import dataclass

import pytest

from trippy_dst.core.dialogue import Dialogue
from trippy_dst.core.errors import InputError
from trippy_dst.core.schema import Schema, Slot
from trippy_dst.data.corpus import Corpus
from trippy_dst.evaluation import data_selection
from trippy_dst.evaluation.data_selection import DataOptions, load_data, select_dialogues, select_model

HOTEL, VET = Schema((Slot("hotel-area"), Slot("hotel-name"))), Schema((Slot("vet-pet"),))


@dataclass
class FakeModel:
    schema: Schema
    is_schema_guided: bool = False
    is_bundled: bool = False

    def with_schema(self, schema):
        return FakeModel(schema, True, self.is_bundled)


@pytest.fixture(autouse=True)
def replace_bundled_model(monkeypatch):
    monkeypatch.setattr(data_selection, "load_model", lambda path, device, schema: FakeModel(schema, True, True))


def write_data(directory, state):
    (directory / "schema.json").write_text(json.dumps({"slots": {key: {} for key in state}}))
    (directory / "test.jsonl").write_text(json.dumps({"turns": [{"user": "hi", "state": state}]}))
    return load_data(str(directory), DataOptions(), HOTEL)


@pytest.mark.parametrize(
    ("keys", "is_replaced"), [(["hotel-area"], False), (["vet-pet"], True), (["hotel-area", "hotel-pool"], True)]
)
def test_the_default_model_is_replaced_for_a_directory_with_other_slots(tmp_path, keys, is_replaced):
    data = write_data(tmp_path, dict.fromkeys(keys, "x"))
    model = select_model(data, FakeModel(HOTEL), is_default=True, has_explicit_schema=False)
    assert model.is_bundled == is_replaced
    assert list(model.schema.slot_indices) == (keys if is_replaced else list(HOTEL.slot_indices))


def test_a_named_model_is_bound_to_the_data_or_rejected(tmp_path):
    data = write_data(tmp_path, {"vet-pet": "otter"})
    model = select_model(data, FakeModel(HOTEL, True), is_default=False, has_explicit_schema=False)
    assert (list(model.schema.slot_indices), model.is_bundled) == (["vet-pet"], False)
    with pytest.raises(InputError, match="tracks none of the slots"):
        select_model(data, FakeModel(HOTEL), is_default=False, has_explicit_schema=False)
    with pytest.raises(InputError, match=r"--schema does not match .* vet-pet"):
        select_model(data, FakeModel(HOTEL, True), is_default=True, has_explicit_schema=True)


def test_dialogues_with_their_own_schemas_get_the_schema_guided_model():
    data = select_dialogues(Corpus("many", Schema(()), {"test": [Dialogue("d", (), HOTEL)]}), DataOptions())
    assert select_model(data, FakeModel(HOTEL), is_default=True, has_explicit_schema=False).is_bundled
    assert data.dialogues[0].reference_time == data_selection.DEFAULT_REFERENCE_TIME
    with pytest.raises(InputError, match="omit --schema"):
        select_model(data, FakeModel(VET, True), is_default=True, has_explicit_schema=True)
