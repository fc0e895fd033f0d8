"""Version 2 of the model file: every kind of record, with the names and types of its fields.

What is written here is the format, and the classes are not. If an attribute is renamed, its field keeps its
name and says `.kept_as("new_name")`. A new field is `optional` or says `.or_else(default)`, so that the files
without it still open. Any other change needs a new version, and a migration.
"""

from shrinkwise import families
from shrinkwise.core.design import Category, Design
from shrinkwise.core.grid import Edges, Grid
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
    ByName,
    Choice,
    Either,
    ListOf,
    Record,
    optional,
)
from shrinkwise.models.group import GroupModel
from shrinkwise.models.settings import Scale, Settings
from shrinkwise.models.table import TableModel
from shrinkwise.noise.model import NoiseModel
from shrinkwise.observations.adjustment import Adjustment, Standard, VaryingFactor
from shrinkwise.observations.arguments import Unsaved
from shrinkwise.observations.counts import Binomial, NegativeBinomial, Poisson
from shrinkwise.observations.grouped import Grouped
from shrinkwise.observations.known_total import KnownTotal
from shrinkwise.observations.layout import Layout
from shrinkwise.observations.means import Gamma, LocationScale, Quadratic
from shrinkwise.observations.normal import Normal, Ratio
from shrinkwise.observations.places import LatLon, Neighbours, Plane
from shrinkwise.prior.mean_table import Axis, TableAxes
from shrinkwise.prior.mixture import Component, Prior
from shrinkwise.prior.predictor import Blend, Predictor
from shrinkwise.prior.shape import Shape, Tail
from shrinkwise.prior.terms import curves, effects, factor, place_effects, seen, series, slopes
from shrinkwise.prior.trend import OwnErrors, Slopes, Trend
from shrinkwise.prior.working import WorkingPrior
from shrinkwise.rules.bayes import BayesRule
from shrinkwise.rules.linear import LinearRule
from shrinkwise.rules.mixed import MixedRule
from shrinkwise.rules.raw import RawRule

# fmt: off

# The noise model.

PLAIN_FAMILY = Either(
    Record("normal", families.NormalFamily),
    Record("location-scale", families.LocationScaleFamily),
    Record("binomial", families.BinomialFamily),
    Record("poisson", families.PoissonFamily),
    Record("negative-binomial", families.NegativeBinomialFamily, dispersion=NUMBER),
    Record("gamma", families.GammaFamily, shape=NUMBER),
    Record("quadratic", families.QuadraticFamily, v0=NUMBER, v1=NUMBER, v2=NUMBER),
)
SCALED_FAMILY = Record(
    "scaled", ScaledFamily, base=PLAIN_FAMILY, origin=NUMBER, unit=NUMBER, softening=NUMBER.or_else(0)
)
FAMILY = Either(PLAIN_FAMILY, SCALED_FAMILY)
NOISE = Record(
    "noise", NoiseModel, variance=NUMBER, df=NUMBER, pooled_df=NUMBER,
    family=optional(FAMILY).kept_as("learnt"), typical_mean=NUMBER.kept_as("typical").or_else(0),
    from_samples=FLAG.or_else(False), pooling=NUMBER.or_else(0), pooled=NUMBER.or_else(0),
)

# The prior's mean.

CATEGORY = Record("category", Category, levels=TEXTS, shares=NUMBERS, kept=FLAGS)
DESIGN = Record(
    "design", Design, names=ListOf(TEXT), mean=NUMBERS, sd=NUMBERS, origin=NUMBERS, kept=INTEGERS,
    categories=ListOf(CATEGORY),
)
TREND = Record(
    "trend", Trend, uses_size=FLAG, middle=NUMBER, sd=NUMBER, low=NUMBER, high=NUMBER, knots=NUMBERS,
    averages=NUMBERS,
)
BLEND = Record("blend", Blend, width=INTEGER)
BIASED_SLOPES = Record("biased-slopes", Slopes, mean=NUMBERS, sd=NUMBERS)
PREDICTOR = Record(
    "predictor", Predictor, family=FAMILY, margin=NUMBER, offset=Choice("none", "target", "biased"),
    leading=ListOf(Either(TREND, BLEND, BIASED_SLOPES)), design=optional(DESIGN), linked=FLAG,
    coefficients=NUMBERS, covariance=MATRIX,
)

# Its terms for groups, time, place and curves.

STRUCTURE = Record(
    "structure", Structure, within=TEXT.or_else(""), over=TEXT.or_else(""), near=TEXT.or_else(""),
    dates=FLAG.or_else(False), neighbours=optional(ListOf(TEXTS, 2)),
)
LEVELS = Record("levels", factor.Levels, source=INTEGER, names=TEXTS)
BASIS = Record(
    "basis", curves.Basis, knots=ListOf(NUMBERS), positions=ListOf(NUMBERS), waves=INTEGER, stretch=NUMBERS,
    centres=MATRIX,
)
CURVES = Record(
    "curves", curves.Curves, name=TEXT, variance=NUMBER, design=DESIGN, basis=BASIS, weights=MATRIX,
    other_variance=NUMBER,
)
FACTOR = Record(
    "factor", factor.FactorEffects, name=TEXT, variance=NUMBER, levels=ListOf(LEVELS),
    pairs=optional(INTEGERS), means=NUMBERS, variances=NUMBERS,
)
SERIES = Record(
    "series", series.SeriesEffects, name=TEXT, variance=NUMBER, range=NUMBER, units=optional(LEVELS),
    times=NUMBERS, dates=FLAG, cells=INTEGERS, means=NUMBERS, variances=NUMBERS,
)
FIELD = Record(
    "field", place_effects.Field, name=TEXT, variance=NUMBER, range=NUMBER.kept_as("reach"), places=MATRIX,
    means=NUMBERS, variances=NUMBERS,
)
AREAS = Record(
    "areas", place_effects.AreaEffects, name=TEXT, variance=NUMBER, areas=TEXTS, means=NUMBERS,
    variances=NUMBERS,
)
SLOPES = Record(
    "slopes", slopes.SlopeEffects, name=TEXT, variance=NUMBER, predictor=PREDICTOR, centre=NUMBERS,
    scale=NUMBER, means=NUMBERS, covariance=MATRIX,
)
DRIFT = Record("drift", slopes.DriftEffects, **SLOPES.fields)
TERM = Record(
    "term", effects.Component,
    effects=Either(FACTOR, SERIES, FIELD, AREAS, SLOPES, DRIFT, CURVES).kept_as("term"),
    shape=NUMBERS.or_else([]), finer=INTEGERS.or_else([]),
)
LEFT_OUT = Record(
    "left-out", seen.Seen, keys=INTEGERS, occasions=optional(INTEGERS), means=NUMBERS.kept_as("linear"),
    variances=NUMBERS.kept_as("variance"),
)
TERMS = Record(
    "terms", effects.Effects, predictor=PREDICTOR, terms=ListOf(TERM).kept_as("components"), variance=NUMBER,
    structure=STRUCTURE, plain=FLAG.or_else(True), centre=optional(NUMBERS),
    regression_variance=NUMBER.or_else(0), overlap=ListOf(NUMBER, 2).or_else([0, 0]),
    left_out=optional(LEFT_OUT).kept_as("seen"), lists_all=FLAG.or_else(True),
)
CURVED_REGRESSION = Record(
    "curved-regression", curves.CurveEffects, line=PREDICTOR, curves=CURVES, weight=NUMBER, value_unit=NUMBER,
    seen=MATRIX, left_out=MATRIX,
)

# The prior.

SHAPE = Record(
    "shape", Shape, weights=NUMBERS, means=NUMBERS, variances=NUMBERS, noise_means=NUMBERS,
    noise_variances=NUMBERS,
)
TAIL = Record("tail", Tail, weight=NUMBER, variance=NUMBER)
COMPONENT = Record(
    "component", Component, predictor=PREDICTOR, variance=NUMBER, shape=SHAPE, growth=NUMBER.or_else(0),
    tail=optional(TAIL), follows_term=FLAG.or_else(True),
)
OWN_ERRORS = Record("own-errors", OwnErrors, trend=TREND, coefficients=NUMBERS, luck=NUMBER)
PRIOR = Record(
    "prior", Prior, components=ListOf(COMPONENT), own_errors=optional(OWN_ERRORS), noise=optional(NOISE),
)
WORKING_PRIOR = Record(
    "working-prior", WorkingPrior, spreads=NUMBERS, noises=NUMBERS, extra_spreads=NUMBERS, margin=NUMBER,
    centre=optional(PREDICTOR),
)

# The rules, which hold a prior and say how estimates come from it.

BINS = Either(
    Record("grid", Grid, least=NUMBER, shift=INTEGER, size=INTEGER), Record("edges", Edges, edges=NUMBERS)
)
SHRINKAGE = Either(
    Record("conjugate", Conjugate, spread=NUMBER),
    Record("monotone", Monotone, bins=BINS, values=NUMBERS),
    Record("constant", Constant, value=NUMBER),
    Record("minimax", Minimax, full_below=NUMBER),
    Record("inverse-variance", InverseVariance),
)
AXIS = Record("axis", Axis, start=NUMBER, step=NUMBER, size=INTEGER)
TABLE_AXES = Record("table-axes", TableAxes, ratio=AXIS, residual=AXIS)
SHRINKING_RULE = Either(
    Record(
        "bayes", BayesRule, priors=ListOf(PRIOR), weights=ListOf(NUMBER), estimating=optional(PRIOR),
        terms=optional(TERMS), plugged_in=FLAG.or_else(False), curves=optional(CURVED_REGRESSION),
        spreads=NUMBERS, typical_mean=NUMBER.kept_as("typical"), hidden_variance=NUMBER.or_else(0),
    caution=NUMBER.or_else(1),
        predicting=optional(PRIOR), table=optional(TABLE_AXES), notes=ListOf(TEXT),
    ),
    Record(
        "linear", LinearRule, target=PREDICTOR, shrinkage=SHRINKAGE, prior=WORKING_PRIOR.kept_as("working"),
        spread=NUMBER, spread_se=optional(NUMBER), optimism=NUMBER.kept_as("fitting_bias"),
        through_origin=FLAG.or_else(False), notes=ListOf(TEXT),
    ),
    Record(
        "mixed", MixedRule, terms=TERMS.kept_as("fitted"), integrated=optional(TERMS), variances=NUMBERS,
        typical_mean=NUMBER.kept_as("typical"),
    ),
)
RAW_RULE = Record("raw", RawRule, family=FAMILY, pooled=optional(SHRINKING_RULE))

# The model: its settings, and a fit for the whole table and for each `by` group.

FIT = Record(
    "fit", GroupModel, rows=INTEGER.kept_as("count"), design=DESIGN,
    noise=optional(NOISE).kept_as("variances"), rule=optional(SHRINKING_RULE, RAW_RULE),
)
SETTINGS = Record(
    "settings", Settings, family=FAMILY, method=TEXT,
    toward=Choice("fitted", "ols", "wls", "given", "biased"),
    scale=Record("scale", Scale, per=NUMBER, log=FLAG), is_rate=FLAG, level=NUMBER, bounds=ListOf(NUMBER, 2),
    max_move=NUMBER, estimated_variances=FLAG, common_df=NUMBER, sizes=optional(Choice("fixed", "adaptive")),
    structure=optional(STRUCTURE),
)
MODEL = Record("model", TableModel, settings=SETTINGS, overall=FIT, groups=ByName(FIT))

# The columns that it reads. Each is a name, a number, a list of those, or a mark that an array was given.

ARRAY = Record("array", Unsaved, names=ListOf(TEXT))
COLUMN = optional(TEXT, NUMBER, ARRAY, ListOf(optional(TEXT, NUMBER)))
OBSERVED = Either(
    Record(
        "normal", Normal, estimate=COLUMN, se=COLUMN, variance=COLUMN, sd=COLUMN, relative_se=COLUMN,
        lower=COLUMN, upper=COLUMN, margin=COLUMN, level=NUMBER, n=COLUMN, df=COLUMN,
    ),
    Record("ratio", Ratio, estimate=COLUMN, lower=COLUMN, upper=COLUMN, se=COLUMN, level=NUMBER),
    Record("binomial", Binomial, successes=COLUMN, trials=COLUMN, rate=COLUMN),
    Record("poisson", Poisson, count=COLUMN, exposure=COLUMN, rate=COLUMN),
    Record(
        "negative-binomial", NegativeBinomial, count=COLUMN, exposure=COLUMN, rate=COLUMN, dispersion=NUMBER
    ),
    Record("gamma", Gamma, mean=COLUMN, n=COLUMN, shape=NUMBER),
    Record("location-scale", LocationScale, mean=COLUMN, n=COLUMN, noise_variance=NUMBER.kept_as("noise")),
    Record("quadratic", Quadratic, mean=COLUMN, n=COLUMN, coefficients=ListOf(NUMBER, 3)),
    Record(
        "grouped", Grouped, value=COLUMN, unit=COLUMN, weight=COLUMN, family=optional(FAMILY), units=COLUMN
    ),
)
PLACE = Either(
    Record("plane", Plane, x=COLUMN, y=COLUMN),
    Record("lat-lon", LatLon, lat=COLUMN, lon=COLUMN),
    Record("neighbours", Neighbours, id=COLUMN, pairs=COLUMN, order=COLUMN),
)
VARYING_FACTOR = Record(
    "varying-factor", VaryingFactor, name=TEXT, variance=NUMBER, levels=TEXTS, effects=NUMBERS,
    effect_variances=NUMBERS,
)
STANDARD = Record(
    "standard", Standard, effects=NUMBERS, shares=NUMBERS, centre=NUMBER, unit_variance=NUMBER,
    dispersion=NUMBER, overdispersion=NUMBER,
)
ADJUSTMENT = Record(
    "adjustment", Adjustment, factors=ListOf(VARYING_FACTOR), standard=STANDARD, units=TEXTS, before=MATRIX,
    after=MATRIX,
)
KNOWN_TOTAL = Record(
    "known-total", KnownTotal, weights=COLUMN, by=COLUMN, groups=TEXTS, multipliers=NUMBERS, unit=NUMBER
)
COLUMNS = Record(
    "columns", Layout, observed=OBSERVED, toward=COLUMN, biased=COLUMN, biased_se=COLUMN,
    error_covariance=COLUMN, covariates=COLUMN, categories=COLUMN, within=COLUMN, by=COLUMN,
    loss_weights=COLUMN, truth=COLUMN, factors=COLUMN, over=COLUMN, near=optional(PLACE), skip=COLUMN,
    dates=optional(FLAG), adjustment=optional(ADJUSTMENT), known_total=optional(KNOWN_TOTAL),
)
