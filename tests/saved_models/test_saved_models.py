import json
from pathlib import Path

import polars as pl
import pytest
from numpy.testing import assert_allclose

import shrinkwise as sw
from shrinkwise import limits

HERE = Path(__file__).parent
ESTIMATES = json.loads((HERE / "estimates.json").read_text())
TEXT = (HERE / "ure.model.json").read_text()


@pytest.mark.parametrize("kind", ESTIMATES)
def test_a_saved_model_still_gives_its_estimates(kind):
    result = sw.load(HERE / f"{kind}.model.json").apply(None, pl.read_csv(HERE / "table.csv"))
    assert_allclose(result.estimate[:8], ESTIMATES[kind], rtol=1e-6)
    assert (result.lower < result.upper).all()


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "not valid JSON"),
        (TEXT[:-200], "not valid JSON"),
        ("[" * 100_000, "not valid JSON"),
        ("[1, 2]", "not a shrinkwise model"),
        (TEXT.replace("0.", "1.", 1), "damaged, or was edited"),
        (TEXT.replace('"version": 1', '"version": 2'), "upgrade shrinkwise"),
    ],
    ids=["empty", "cut short", "nested", "other JSON", "edited", "newer"],
)
def test_a_file_that_cannot_be_trusted_is_refused(tmp_path, text, message):
    (tmp_path / "model.json").write_text(text)
    with pytest.raises(sw.InputError, match=message):
        sw.load(tmp_path / "model.json")


def test_a_reformatted_file_still_opens(tmp_path):
    (tmp_path / "model.json").write_text(json.dumps(json.loads(TEXT), indent=2, sort_keys=True))
    assert sw.load(tmp_path / "model.json").coefficients == sw.load(HERE / "ure.model.json").coefficients


def test_a_model_over_the_limit_is_neither_read_nor_written(tmp_path, monkeypatch):
    model = sw.load(HERE / "ure.model.json")
    monkeypatch.setattr(limits, "MODEL_FILE_BYTES", 100)
    with pytest.raises(sw.InputError, match="limit"):
        sw.load(HERE / "ure.model.json")
    with pytest.raises(sw.InputError, match="limit"):
        model.save(tmp_path / "model.json")
    assert not list(tmp_path.iterdir())
