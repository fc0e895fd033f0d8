"""The noise model: what a row's stated error is worth, once all the rows' errors have been seen."""

from dataclasses import dataclass, replace

import numpy as np

from shrinkwise.core.arrays import Array, Mask, Values
from shrinkwise.core.rows import Rows
from shrinkwise.families import Family, ScaledFamily

# Even from very skewed data, the log of a sample variance is seldom off by more than this over √n.
_MOST_ERROR = 6
# A single wild observation puts a mean one of its own standard errors off. A variance is lowered by at most
# this factor, so that such a mean never looks far from the rest. A count's likelihood has the thinner tail.
_MOST_LOWERED, _MOST_LOWERED_COUNT = 7, 2
# The error of an amount from a sample of unknown size is worth this, and half its effective count besides.
_LEAST_DF = 5.0
# Where V is below this share of its typical size, a stated error of 0 is only to be expected.
_VANISHING = 0.05


@dataclass(frozen=True)
class NoiseModel:
    """One observation has the variance φ·V(θ). Each row's φ is pulled toward the others'.

    With a constant V this is limma's moderated variance (Smyth 2004), and with infinite `df` as well it is
    the pooled variance of Bühlmann and Straub.
    """

    variance: float
    """That of one observation with the `typical` mean; of a typical row, if sample sizes aren't known."""
    df: float
    """What `variance` is worth against a row's own, in degrees of freedom."""
    pooled_df: float
    """The degrees of freedom of all rows together, which no row can exceed."""
    learnt: ScaledFamily | None = None
    """The family of V, unless that is constant."""
    typical: float = 0.0
    from_samples: bool = False
    """Whether a row with a sample size and no `df` is taken to have estimated its own variance."""
    pooling: float = 0.0
    """The share of the way that each φ then moves to `pooled`, as far as luck can explain."""
    pooled: float = 0.0
    wild: float = 5.0
    """A wilder observation puts its mean further off, so lowering fades at this multiple of `pooled`.

    In files of format 1 it never fades.
    """

    counted: bool = False
    """Whether the errors were worked out from whole counts, and so give the exposures exactly."""
    zeros_differ: float = 0.0
    """The coefficient of variation of the exposures that the rows with no event then leave unsaid."""

    def family(self, declared: Family) -> Family:
        return self.learnt or declared

    @property
    def dispersion(self) -> float:
        """φ."""
        return self.variance / self.learnt.variance(self.typical) if self.learnt else self.variance

    def moderate(self, rows: Rows) -> Rows:
        """The same rows, with `noise` as the family understands it."""
        rows = self.standardised(rows)
        if rows.size is not None:
            rows = self._with_sizes(rows, rows.size)
        elif self.learnt is not None:
            rows = self._without_sizes(rows, self.learnt)
        else:
            rows = self._squeezed(rows, self.dispersion)
        if self.learnt is None or self.learnt.coefficients[2] >= 0:
            return rows
        # Nothing is noisier than a single trial.
        return replace(rows, noise=np.where(rows.noise < np.inf, np.minimum(rows.noise, 1), rows.noise))

    def refutes(self, rows: Rows) -> Mask:
        """Which rows are over two of their stated errors beyond the learnt family's range."""
        if self.learnt is None:
            return np.zeros(1, bool)
        beyond = rows.value - np.clip(rows.value, *self.learnt.range)
        return beyond**2 > 4 * rows.noise + 1e4 * rounding(rows)

    def standardised(self, rows: Rows) -> Rows:
        """Each row's own estimate of its noise, with the degrees of freedom that it deserves."""
        df, learnt = rows.df, self.learnt
        if df is None and self.from_samples and rows.size is not None:
            # A lone observation that states an error got it from elsewhere.
            df = np.where(rows.size >= 2, rows.size - 1, np.where(rows.noise > rounding(rows), np.inf, 0))
        if learnt is None:
            return rows if df is rows.df else replace(rows, df=df)
        # A value within its error of an end of the range tells no more of V than one that far from it.
        stated = np.where(rows.noise < np.inf, np.sqrt(rows.noise), 0)
        variance = learnt.variance(learnt.inside(rows.value, stated))
        noise = np.where((rows.noise > 0) & (rows.noise < np.inf), rows.noise / variance, rows.noise)
        if rows.size is not None:
            # V at an estimate is off by this factor, on average.
            bias = 1 + learnt.coefficients[2] * self.dispersion / np.fmax(rows.size, 1e-9)
            noise = noise * np.maximum(bias, 0.5)
            if df is not None:
                df = np.where(np.isinf(df), df, df * np.nan_to_num(self._reliability(rows, learnt), nan=1))
        elif not self.counted:
            # A sample that rests on a few large amounts has usually missed larger ones.
            missed = np.interp(np.sign(learnt.coefficients[2]), [-1, 0, 1], [0, 0.4, 1])
            noise = noise * (1 + missed * np.fmin(np.square(stated / (rows.value - learnt.origin)), 1))
        return replace(rows, noise=noise, df=df)

    @property
    def most_lowered(self) -> float:
        return _MOST_LOWERED if self.learnt is None else _MOST_LOWERED_COUNT

    def _reliability(self, rows: Rows, learnt: Family) -> Array:
        """From 0 to 1. A sample with few events, and so a small V, says little of φ."""
        own, usual = learnt.variance(rows.value), learnt.variance(self.typical)
        return np.minimum(2 * own / (own + usual), 1) if learnt.margin_for(1.0) else (own > 0) * 1.0

    def _squeezed(self, rows: Rows, pooled: Values) -> Rows:
        """Weigh each row's own noise against `pooled`, by their degrees of freedom."""
        if rows.df is None:
            return rows
        noise, df = rows.noise, rows.df
        own = np.where(np.isinf(df), 1, df / (df + self.df))
        noise = np.where(np.isnan(pooled) | np.isinf(noise), noise, own * noise + (1 - own) * pooled)
        return replace(rows, noise=noise, df=np.minimum(df + self.df, np.maximum(df, self.pooled_df)))

    def _with_sizes(self, rows: Rows, size: Array) -> Rows:
        pooled = self.dispersion / size
        rows = self._squeezed(rows, pooled)
        is_unknown = np.isnan(rows.noise) if rows.df is not None else ~(rows.noise > rounding(rows))
        noise = np.where(is_unknown, pooled, rows.noise)
        size = np.where(np.isnan(size), (self.dispersion or 1) / noise, size)
        if self.pooling:
            # A sample of rare amounts is worth only its events.
            events = min((self.typical - self.learnt.origin) ** 2 / self.variance, 1) if self.learnt else 1
            limit = np.exp(_MOST_ERROR / np.sqrt(np.fmax(size * events, 1)))
            moved = noise + self.pooling * (self.pooled / np.fmax(size, 1e-9) - noise)
            most = 1 + (self.most_lowered - 1) / (1 + np.square(noise * size / (self.wild * self.pooled)))
            moved = moved.clip(noise / np.minimum(limit, most), noise * limit)
            noise = np.where((size > 0) & (noise < np.inf), moved, noise)
        return replace(rows, noise=noise, size=size)

    def _without_sizes(self, rows: Rows, learnt: ScaledFamily) -> Rows:
        """Rows then have no common φ to be squeezed toward."""
        is_expected = (rows.value == 0) | (self._reliability(rows, learnt) < _VANISHING)
        noise = np.where((rows.noise == 0) & is_expected, self.dispersion, rows.noise)
        if self.pooling:
            # On the log scale, so that a row that is precise by design stays so.
            odds = self.pooling / (1 - self.pooling) * np.clip(noise / self.pooled, 0.7, _MOST_LOWERED)
            moved = np.maximum((self.pooled / noise) ** (odds / (1 + odds)), 1 / self.most_lowered)
            noise = np.where((noise > 0) & (noise < np.inf), noise * moved, noise)
        df = None if rows.df is None else np.maximum(rows.df, _LEAST_DF)
        if df is None and learnt.coefficients[2] >= 0 and not self.counted:
            variance = np.maximum(noise, self.pooled) * learnt.variance(rows.value)
            df = _LEAST_DF + np.nan_to_num(np.square(rows.value - learnt.origin) / variance) / 2
        return replace(rows, noise=noise, df=df)


def rounding(rows: Rows) -> Array:
    """The variance that rounding alone leaves when equal numbers are averaged."""
    return np.fmax(np.square(1e-15 * rows.value), 0)
