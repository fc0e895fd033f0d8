"""Small files in the forms that agencies and other programs export."""

import io
import shlex

import polars as pl
import pytest
from click.testing import CliRunner

from shrinkwise.cli import main

ACS = "--estimate B99001_001E --margin B99001_001M"
REVMAN = 'revman_pooled_row.csv --ratio "Effect Estimate" --method reml'


@pytest.fixture
def shrunk(shared, monkeypatch):
    monkeypatch.chdir(shared / "inputs")

    def read(command):
        result = CliRunner().invoke(main, ["shrink", *shlex.split(command)], catch_exceptions=False)
        assert result.exit_code == 0, result.stderr
        return pl.read_csv(io.StringIO(result.stdout))

    return read


@pytest.mark.parametrize(
    ("command", "statuses"),
    [
        ("named_all.csv --successes k --trials n", {"ok": 5}),
        ("segments.csv --value converted --unit segment", {"ok": 4}),
        ("wonder_footer.txt --count Deaths --exposure Population", {"ok": 12}),
        ("ads_totals.csv --successes Clicks --trials Impr.", {"ok": 8, "total": 4}),
        (f"acs_label_row.csv {ACS}", {"ok": 14}),
        (
            f"acs_top_coded.csv {ACS} --skip-bounds --missing ** --missing ***",
            {"ok": 14, "bound": 2, "predicted": 1},
        ),
        ("r_rownames.tsv --estimate log2FoldChange --se lfcSE", {"ok": 15}),
        ("spaces.txt --estimate BETA --se SE", {"ok": 15}),
        ("eurostat_flags.tsv --estimate 2023 --se 0.5", {"ok": 12, "predicted": 1}),
        ('repeated_limits.csv --estimate "% Obese" --lower @6 --upper @7', {"ok": 12}),
        ('relative_se.csv --estimate "Volume per acre" --relative-se "Sampling error percent"', {"ok": 12}),
    ],
)
def test_every_unit_comes_out_with_its_status(command, statuses, shrunk):
    assert dict(shrunk(command)["shrunk_status"].value_counts().rows()) == statuses


@pytest.mark.parametrize("precision", ['--lower "CI Start" --upper "CI End"', "--se SE"])
def test_a_pooled_row_is_no_study(precision, shrunk):
    assert shrunk(f"{REVMAN} {precision}")["shrunk"][:2].to_list() == pytest.approx(
        [0.88763, 0.7284], abs=1e-4
    )


def test_a_value_with_no_margin_is_kept(shrunk):
    assert shrunk("controlled_stars.csv --estimate estimate --margin moe")["shrunk"][7] == 3_870_000
