"""Version 2 of the model file: every kind of record, with the names and types of its fields.

What is written here is the format, and the classes are not. If an attribute is renamed, its field keeps its
name and says `.kept_as("new_name")`. A new field is `optional` or says `.or_else(default)`, so that the files
without it still open. Any other change needs a new version, and a migration.
"""

from shrinkwise import families
from shrinkwise.core.design import Category, Design
from shrinkwise.core.grid import Edges, Grid
from shrinkwise.core.lattice import Axis
from shrinkwise.core.rows import Structure
from shrinkwise.estimators.shrinkage import Conjugate, Constant, InverseVariance, Minimax, Monotone
from shrinkwise.families.scaled import ScaledFamily
from shrinkwise.model_files.types import (
    FLAG,
    FLAGS,
    INTEGER,
    INTEGERS,
    MATRIX,
    NUMBER,
    NUMBERS,
    TEXT,
    TEXTS,
    by_name,
    choice,
    either,
    list_of,
    optional,
    record,
)
from shrinkwise.models.group import GroupModel
from shrinkwise.models.settings import Scale, Settings
from shrinkwise.models.table import TableModel
from shrinkwise.noise.model import NoiseModel
from shrinkwise.observations.adjustment import Adjustment, Standard, VaryingFactor
from shrinkwise.observations.arguments import Unsaved
from shrinkwise.observations.counts import Binomial, NegativeBinomial, Poisson
from shrinkwise.observations.grouped import Grouped
from shrinkwise.observations.layout import KnownTotal, Layout
from shrinkwise.observations.means import Gamma, LocationScale, Quadratic
from shrinkwise.observations.normal import Normal, Ratio
from shrinkwise.observations.places import LatLon, Neighbours, Plane
from shrinkwise.prior.mean_table import TableAxes
from shrinkwise.prior.mixture import Component, Prior
from shrinkwise.prior.predictor import Blend, Predictor
from shrinkwise.prior.shape import Shape, Tail
from shrinkwise.prior.terms import base, curves, effects, factor, field, seen, series, slopes
from shrinkwise.prior.trend import OwnErrors, Slopes, Trend
from shrinkwise.rules.bayes import BayesRule
from shrinkwise.rules.linear import LinearRule, WorkingPrior
from shrinkwise.rules.mixed import MixedRule
from shrinkwise.rules.raw import RawRule

# fmt: off

# The noise model.

PLAIN_FAMILY = either(
    record("normal", families.NormalFamily),
    record("location-scale", families.LocationScaleFamily),
    record("binomial", families.BinomialFamily),
    record("poisson", families.PoissonFamily),
    record("negative-binomial", families.NegativeBinomialFamily, dispersion=NUMBER),
    record("gamma", families.GammaFamily, shape=NUMBER),
    record("quadratic", families.QuadraticFamily, v0=NUMBER, v1=NUMBER, v2=NUMBER),
)
SCALED_FAMILY = record(
    "scaled", ScaledFamily, base=PLAIN_FAMILY, origin=NUMBER, unit=NUMBER, softening=NUMBER.or_else(0)
)
FAMILY = either(PLAIN_FAMILY, SCALED_FAMILY)
NOISE = record(
    "noise", NoiseModel, variance=NUMBER, df=NUMBER, pooled_df=NUMBER,
    family=optional(FAMILY).kept_as("learnt"), typical_mean=NUMBER.kept_as("typical").or_else(0),
    from_samples=FLAG.or_else(False), pooling=NUMBER.or_else(0), pooled=NUMBER.or_else(0),
    wild=NUMBER.or_else(5), counted=FLAG.or_else(False), zeros_differ=NUMBER.or_else(0),
)

# The prior's mean.

CATEGORY = record("category", Category, levels=TEXTS, shares=NUMBERS, kept=FLAGS)
DESIGN = record(
    "design", Design, names=list_of(TEXT), mean=NUMBERS, sd=NUMBERS, origin=NUMBERS, kept=INTEGERS,
    categories=list_of(CATEGORY),
)
TREND = record(
    "trend", Trend, uses_size=FLAG, middle=NUMBER, sd=NUMBER, low=NUMBER, high=NUMBER, knots=NUMBERS,
    averages=NUMBERS,
)
BLEND = record("blend", Blend, width=INTEGER)
BIASED_SLOPES = record("biased-slopes", Slopes, mean=NUMBERS, sd=NUMBERS)
PREDICTOR = record(
    "predictor", Predictor, family=FAMILY, margin=NUMBER, offset=choice("none", "target", "biased"),
    leading=list_of(either(TREND, BLEND, BIASED_SLOPES)), design=optional(DESIGN), linked=FLAG,
    coefficients=NUMBERS, covariance=MATRIX, end_room=NUMBER.or_else(0.0),
)

# Its terms for groups, time, place and curves.

STRUCTURE = record(
    "structure", Structure, within=TEXT.or_else(""), over=TEXT.or_else(""), near=TEXT.or_else(""),
    dates=FLAG.or_else(False), neighbours=optional(list_of(TEXTS, 2)),
)
LEVELS = record("levels", base.Levels, source=INTEGER, names=TEXTS)
_OF_LEVELS = {
    "name": TEXT, "levels": list_of(LEVELS), "variance": NUMBER, "shape": NUMBERS.or_else([]),
    "means": NUMBERS, "variances": NUMBERS, "finer": INTEGERS.or_else([]),
}
TERM = either(
    record("factor", factor.FactorEffects, **_OF_LEVELS, pairs=optional(INTEGERS)),
    record("series", series.SeriesEffects, **_OF_LEVELS, times=NUMBERS, dates=FLAG, cells=INTEGERS),
    record("field", field.Field, **_OF_LEVELS, places=MATRIX),
)
BASIS = either(
    record("lines", slopes.Lines, predictor=optional(PREDICTOR), centre=NUMBERS),
    record(
        "curves", curves.CurveBasis, design=DESIGN, knots=list_of(NUMBERS), positions=list_of(NUMBERS),
        waves=INTEGER, stretch=NUMBERS, centres=MATRIX,
    ),
)
SLOPES = record(
    "slopes", slopes.SlopeEffects, name=TEXT, variance=NUMBER, basis=BASIS, weights=MATRIX,
    other_variance=NUMBER,
)
LEFT_OUT = record(
    "left-out", seen.Seen, keys=INTEGERS, occasions=optional(INTEGERS), means=NUMBERS.kept_as("linear"),
    variances=NUMBERS.kept_as("variance"),
)
TERMS = record(
    "terms", effects.Effects, predictor=PREDICTOR, terms=list_of(TERM), slopes=list_of(SLOPES).or_else([]),
    variance=NUMBER, structure=STRUCTURE, plain=FLAG.or_else(True), centre=optional(NUMBERS),
    regression_variance=NUMBER.or_else(0), overlap=list_of(NUMBER, 2).or_else([0, 0]),
    left_out=optional(LEFT_OUT).kept_as("seen"), lists_all=FLAG.or_else(True),
)
CURVED_REGRESSION = record(
    "curved-regression", curves.CurveEffects, line=PREDICTOR, curves=SLOPES, weight=NUMBER,
    left_out=LEFT_OUT.kept_as("seen"),
)

# The prior.

SHAPE = record(
    "shape", Shape, weights=NUMBERS, means=NUMBERS, variances=NUMBERS, noise_means=NUMBERS,
    noise_variances=NUMBERS,
)
TAIL = record("tail", Tail, weight=NUMBER, variance=NUMBER)
COMPONENT = record(
    "component", Component, predictor=PREDICTOR, variance=NUMBER, shape=SHAPE, growth=NUMBER.or_else(0),
    tail=optional(TAIL), follows_term=FLAG.or_else(True),
)
OWN_ERRORS = record("own-errors", OwnErrors, trend=TREND, coefficients=NUMBERS, luck=NUMBER)
PRIOR = record(
    "prior", Prior, components=list_of(COMPONENT), own_errors=optional(OWN_ERRORS), noise=optional(NOISE),
)
WORKING_PRIOR = record(
    "working-prior", WorkingPrior, spreads=NUMBERS, noises=NUMBERS, extra_spreads=NUMBERS, margin=NUMBER,
    centre=optional(PREDICTOR),
)

# The rules, which hold a prior and say how estimates come from it.

BINS = either(
    record("grid", Grid, least=NUMBER, shift=INTEGER, size=INTEGER), record("edges", Edges, edges=NUMBERS)
)
SHRINKAGE = either(
    record("conjugate", Conjugate, spread=NUMBER),
    record("monotone", Monotone, bins=BINS, values=NUMBERS),
    record("constant", Constant, value=NUMBER),
    record("minimax", Minimax, full_below=NUMBER),
    record("inverse-variance", InverseVariance),
)
AXIS = record("axis", Axis, start=NUMBER, step=NUMBER, size=INTEGER)
TABLE_AXES = record("table-axes", TableAxes, ratio=AXIS, residual=AXIS, tolerance=NUMBER)
SHRINKING_RULE = either(
    record(
        "bayes", BayesRule, priors=list_of(PRIOR), weights=list_of(NUMBER), estimating=optional(PRIOR),
        terms=optional(TERMS), plugged_in=FLAG.or_else(False), curves=optional(CURVED_REGRESSION),
        spreads=NUMBERS, typical_mean=NUMBER.kept_as("typical"), hidden_variance=NUMBER.or_else(0),
        caution=NUMBER.or_else(1), predicting=optional(PRIOR), table=optional(TABLE_AXES),
        notes=list_of(TEXT),
    ),
    record(
        "linear", LinearRule, target=PREDICTOR, shrinkage=SHRINKAGE, prior=WORKING_PRIOR.kept_as("working"),
        spread=NUMBER, spread_se=optional(NUMBER), optimism=NUMBER.kept_as("fitting_bias"),
        through_origin=FLAG.or_else(False), notes=list_of(TEXT),
    ),
    record(
        "mixed", MixedRule, terms=TERMS.kept_as("fitted"), integrated=optional(TERMS), variances=NUMBERS,
        typical_mean=NUMBER.kept_as("typical"),
    ),
)
RAW_RULE = record("raw", RawRule, family=FAMILY, pooled=optional(SHRINKING_RULE))

# The model: its settings, and a fit for the whole table and for each `by` group.

FIT = record(
    "fit", GroupModel, rows=INTEGER.kept_as("count"), design=DESIGN,
    noise=optional(NOISE), rule=optional(SHRINKING_RULE, RAW_RULE), gap_points=INTEGER.or_else(9),
)
SETTINGS = record(
    "settings", Settings, family=FAMILY, method=TEXT,
    toward=choice("fitted", "ols", "wls", "given", "biased"),
    scale=record("scale", Scale, per=NUMBER, log=FLAG), is_rate=FLAG, level=NUMBER, bounds=list_of(NUMBER, 2),
    max_move=NUMBER, estimated_variances=FLAG, common_df=NUMBER, sizes=optional(choice("fixed", "adaptive")),
    structure=optional(STRUCTURE),
)
MODEL = record("model", TableModel, settings=SETTINGS, overall=FIT, groups=by_name(FIT))

# The columns that it reads. Each is a name, a number, a list of those, or a mark that an array was given.

ARRAY = record("array", Unsaved, names=list_of(TEXT))
COLUMN = optional(TEXT, NUMBER, ARRAY, list_of(optional(TEXT, NUMBER)))
OBSERVED = either(
    record(
        "normal", Normal, estimate=COLUMN, se=COLUMN, variance=COLUMN, sd=COLUMN, relative_se=COLUMN,
        lower=COLUMN, upper=COLUMN, margin=COLUMN, level=NUMBER, n=COLUMN, df=COLUMN,
    ),
    record("ratio", Ratio, estimate=COLUMN, lower=COLUMN, upper=COLUMN, se=COLUMN, level=NUMBER),
    record("binomial", Binomial, successes=COLUMN, trials=COLUMN, rate=COLUMN),
    record("poisson", Poisson, count=COLUMN, exposure=COLUMN, rate=COLUMN),
    record(
        "negative-binomial", NegativeBinomial, count=COLUMN, exposure=COLUMN, rate=COLUMN, dispersion=NUMBER
    ),
    record("gamma", Gamma, mean=COLUMN, n=COLUMN, shape=NUMBER),
    record("location-scale", LocationScale, mean=COLUMN, n=COLUMN, noise_variance=NUMBER.kept_as("noise")),
    record("quadratic", Quadratic, mean=COLUMN, n=COLUMN, coefficients=list_of(NUMBER, 3)),
    record(
        "grouped", Grouped, value=COLUMN, unit=COLUMN, weight=COLUMN, family=optional(FAMILY), units=COLUMN
    ),
)
PLACE = either(
    record("plane", Plane, x=COLUMN, y=COLUMN),
    record("lat-lon", LatLon, lat=COLUMN, lon=COLUMN),
    record("neighbours", Neighbours, id=COLUMN, pairs=COLUMN, order=COLUMN),
)
VARYING_FACTOR = record(
    "varying-factor", VaryingFactor, name=TEXT, variance=NUMBER, levels=TEXTS, effects=NUMBERS,
    effect_variances=NUMBERS,
)
STANDARD = record(
    "standard", Standard, effects=NUMBERS, shares=NUMBERS, centre=NUMBER, unit_variance=NUMBER,
    dispersion=NUMBER, overdispersion=NUMBER,
)
ADJUSTMENT = record(
    "adjustment", Adjustment, factors=list_of(VARYING_FACTOR), standard=STANDARD, units=TEXTS, before=MATRIX,
    after=MATRIX,
)
KNOWN_TOTAL = record(
    "known-total", KnownTotal, weights=COLUMN, by=COLUMN, groups=TEXTS, multipliers=NUMBERS, unit=NUMBER
)
COLUMNS = record(
    "columns", Layout, observed=OBSERVED, toward=COLUMN, biased=COLUMN, biased_se=COLUMN,
    error_covariance=COLUMN, covariates=COLUMN, categories=COLUMN, within=COLUMN, by=COLUMN,
    loss_weights=COLUMN, truth=COLUMN, factors=COLUMN, over=COLUMN, near=optional(PLACE), skip=COLUMN,
    dates=optional(FLAG), adjustment=optional(ADJUSTMENT), known_total=optional(KNOWN_TOTAL),
)
