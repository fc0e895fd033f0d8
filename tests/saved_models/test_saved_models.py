import hashlib
import json
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import shrinkwise as sw
from tests.saved_models.answers import answers, first_table, results, second_table

HERE = Path(__file__).parent
ESTIMATES = json.loads((HERE / "estimates.json").read_text())
TEXT = (HERE / "ure.model.json").read_text()
NEW_TEXT = (HERE / "version_2" / "reml.model.json").read_text()
TABLES = {".": first_table(), "version_2": second_table()}
ANSWERS = {folder: json.loads((HERE / folder / "answers.json").read_text()) for folder in TABLES}
FILES = [
    (folder, path.name.split(".")[0])
    for folder in TABLES
    for path in sorted((HERE / folder).glob("*.model.json"))
]


def assert_gives(expected, kind, model, table):
    found = answers(kind, model, table)
    assert (found["method"], found["status"]) == (expected["method"], expected["status"])
    assert found["facts"] == pytest.approx(expected["facts"], nan_ok=True)
    unit = np.nan_to_num(expected["se"]) + 1e-9
    assert_allclose(found["estimate"] / unit, expected["estimate"] / unit, rtol=0, atol=0.02)
    # Errors may come from another posterior, but not from a much surer or a much vaguer one.
    assert 0.6 < np.nanmedian(found["se"] / unit) < 1.4
    assert_array_equal(np.isfinite(found["se"]), np.isfinite(expected["se"]))


@pytest.mark.parametrize(("folder", "kind"), FILES)
def test_a_saved_model_gives_its_old_answers_and_so_does_a_copy_saved_now(tmp_path, folder, kind):
    model, table = sw.load(HERE / folder / f"{kind}.model.json"), TABLES[folder]
    assert_gives(ANSWERS[folder][kind], kind, model, table)
    model.save(tmp_path / "model.json")
    assert json.loads((tmp_path / "model.json").read_text())["version"] == 2
    assert_gives(ANSWERS[folder][kind], kind, sw.load(tmp_path / "model.json"), table)


@pytest.mark.parametrize("kind", ESTIMATES)
def test_the_first_record_of_estimates_holds_too(kind):
    result = sw.load(HERE / f"{kind}.model.json").apply(None, pl.read_csv(HERE / "table.csv"))
    assert (np.abs(result.estimate[:8] - ESTIMATES[kind]) < 0.02 * result.se[:8]).all()
    assert (result.lower < result.upper).all()


@pytest.mark.parametrize("kind", ANSWERS["."])
def test_a_version_1_model_can_be_summarised_and_drawn_from(kind):
    result = results(kind, sw.load(HERE / f"{kind}.model.json"), TABLES["."])[0]
    assert result.model.method in str(result)
    draws = result.draws(1000)
    inside = ((result.lower <= draws) & (draws <= result.upper))[:, np.isfinite(result.se)]
    assert inside.mean() == pytest.approx(0.9 if kind == "auto-by" else 0.95, abs=0.02)


def test_the_version_1_files_are_as_they_were_saved():
    texts = [(HERE / f"{kind}.model.json").read_text() for kind in sorted(ANSWERS["."])]
    assert hashlib.sha256("".join(texts).encode()).hexdigest()[:16] == "b72110bab7af3ae6"


def edited(change):
    """A version 2 file with one change, and the checksum to go with it."""
    saved = json.loads(NEW_TEXT)
    change(saved["model"]["overall"])
    content = json.dumps({part: saved[part] for part in ("columns", "model")}, sort_keys=True)
    return json.dumps(saved | {"sha256": hashlib.sha256(content.encode()).hexdigest()})


UNTRUSTED = {
    "empty": ("", "not valid JSON"),
    "cut short": (TEXT[:-200], "not valid JSON"),
    "nested": ("[" * 100_000, "not valid JSON"),
    "other JSON": ("[1, 2]", "not a shrinkwise model"),
    "old and edited": (TEXT.replace("0.", "1.", 1), "damaged, or was edited: its checksum is wrong"),
    "edited": (NEW_TEXT.replace("0.", "1.", 1), "damaged, or was edited: its checksum is wrong"),
    "newer": (TEXT.replace('"version": 1', '"version": 3'), "upgrade shrinkwise"),
    "no version": (TEXT.replace('"version": 1', '"version": []'), "damaged"),
    "wrong type": (
        edited(lambda fit: fit.update(rows="9")),
        "model.overall.rows must be a whole number, not '9'",
    ),
    "missing field": (edited(lambda fit: fit.pop("design")), "model.overall.design is missing"),
    "unknown field": (
        edited(lambda fit: fit.update(more=1)),
        "overall.more is not a field that this release",
    ),
    "unknown kind": (
        edited(lambda fit: fit["rule"].update(kind="os")),
        'rule must be a "bayes" .* not a "os"',
    ),
    "wrong item": (
        edited(lambda fit: fit["design"].update(sd=[None])),
        "design.sd must be a list of numbers",
    ),
    "wrong shape": (
        edited(lambda fit: fit["rule"]["target"]["covariance"].update(shape=[3, 3])),
        "target.covariance is not valid",
    ),
}


@pytest.mark.parametrize("case", UNTRUSTED)
def test_a_file_that_cannot_be_trusted_is_refused(tmp_path, case):
    text, message = UNTRUSTED[case]
    (tmp_path / "model.json").write_text(text)
    with pytest.raises(sw.InputError, match=message):
        sw.load(tmp_path / "model.json")


def test_names_and_numbers_that_look_alike_stay_apart_in_strict_json(tmp_path):
    table = {"inf": [1.0, 2, 4, 7] * 2, "kind": ["kind", "number"] * 4}
    sw.fit_model(sw.Normal("inf", 1, df=np.inf), table, method="ure", by="kind").save(tmp_path / "model.json")
    json.loads((tmp_path / "model.json").read_text(), parse_constant=pytest.fail)
    model = sw.load(tmp_path / "model.json")
    assert model.apply(None, table).raw.tolist() == table["inf"]
    assert list(model.groups) == ["kind", "number"]


def test_a_reformatted_file_still_opens(tmp_path):
    (tmp_path / "model.json").write_text(json.dumps(json.loads(TEXT), indent=2, sort_keys=True))
    assert sw.load(tmp_path / "model.json").coefficients == sw.load(HERE / "ure.model.json").coefficients


def test_a_model_over_the_limit_is_neither_read_nor_written(tmp_path, monkeypatch):
    model = sw.load(HERE / "ure.model.json")
    monkeypatch.setattr("shrinkwise.model_files.file.MOST_BYTES", 100)
    with pytest.raises(sw.InputError, match="limit"):
        sw.load(HERE / "ure.model.json")
    with pytest.raises(sw.InputError, match="limit"):
        model.save(tmp_path / "model.json")
    assert not list(tmp_path.iterdir())


def test_a_version_1_model_pools_large_variances_as_it_did():
    result = sw.load(HERE / "auto-steadied.model.json").apply(sw.Normal([9, 30, 60], se=[3, 12, 20], n=8))
    assert_allclose(result.estimate, [1.289, 3.6203, 28.3496], atol=1e-3)


def test_a_version_1_model_averages_over_a_missing_covariate_as_it_did():
    rows = TABLES["."].head(3).with_columns(x=pl.lit(None, pl.Float64))
    result = sw.load(HERE / "auto-gamma.model.json").apply(None, rows)
    assert_allclose(result.estimate, [1.2010497, 1.3763969, 1.3744967], atol=1e-6)
