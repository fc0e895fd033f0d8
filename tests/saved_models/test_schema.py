import dataclasses
import json
from pathlib import Path

import pytest

import shrinkwise as sw
from shrinkwise.model_files.migration import from_version_1
from shrinkwise.model_files.types import RECORDS


def kinds_in(saved):
    if isinstance(saved, dict):
        yield saved.get("kind")
    for each in saved.values() if isinstance(saved, dict) else saved if isinstance(saved, list) else ():
        yield from kinds_in(each)


@pytest.mark.parametrize("cls", RECORDS, ids=lambda cls: cls.__name__)
def test_the_schema_has_every_field_of_a_saved_class(cls):
    kind, fields = RECORDS[cls]
    saved = [field.attribute or name for name, field in fields.items()]
    own = [field.name for field in dataclasses.fields(cls)]
    assert sorted(saved) == sorted(own), f'mend "{kind}" in model_files/schema.py'


def test_every_kind_of_record_is_in_a_saved_file():
    files = [json.loads(path.read_text()) for path in Path(__file__).parent.rglob("*.model.json")]
    current = [
        each if each["version"] == 2 else from_version_1(each["layout"], each["fitted"]) for each in files
    ]
    assert {kind for kind, _ in RECORDS.values()} - set(kinds_in(current)) == set()


def test_a_model_that_departs_from_the_schema_is_not_written(tmp_path):
    model = sw.fit_model(sw.Normal([1.0, 3, 5, 9], se=1), method="reml")
    broken = dataclasses.replace(model, _fitted=dataclasses.replace(model._fitted, overall=None))
    with pytest.raises(ValueError, match='overall must be a "fit"'):
        broken.save(tmp_path / "model.json")
    assert not list(tmp_path.iterdir())
