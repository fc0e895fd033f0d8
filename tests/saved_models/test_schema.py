import dataclasses
import json
from pathlib import Path

import pytest

from shrinkwise.model_files import schema
from shrinkwise.model_files.migration import from_version_1
from shrinkwise.model_files.types import Record, Type


def types_in(whole):
    yield whole
    for part in vars(whole).values():
        for each in part.values() if isinstance(part, dict) else part if isinstance(part, tuple) else [part]:
            if isinstance(each, Type):
                yield from types_in(each)


def kinds_in(saved):
    if isinstance(saved, dict):
        yield saved.get("kind")
    for each in saved.values() if isinstance(saved, dict) else saved if isinstance(saved, list) else ():
        yield from kinds_in(each)


RECORDS = {
    each.cls: each
    for top in (schema.MODEL, schema.COLUMNS)
    for each in types_in(top)
    if isinstance(each, Record)
}


@pytest.mark.parametrize("cls", RECORDS, ids=lambda cls: cls.__name__)
def test_the_schema_has_every_field_of_a_saved_class(cls):
    saved = [field.attribute or name for name, field in RECORDS[cls].fields.items()]
    own = [field.name for field in dataclasses.fields(cls)]
    assert sorted(saved) == sorted(own), f'mend "{RECORDS[cls].kind}" in model_files/schema.py'


def test_every_kind_of_record_is_in_a_saved_file():
    files = [json.loads(path.read_text()) for path in Path(__file__).parent.rglob("*.model.json")]
    current = [
        each if each["version"] == 2 else from_version_1(each["layout"], each["fitted"]) for each in files
    ]
    assert {each.kind for each in RECORDS.values()} - set(kinds_in(current)) == set()
