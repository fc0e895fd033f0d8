"""Plots of the fit as a whole."""

import numpy as np
from matplotlib.axes import Axes

from shrinkwise.diagnostics.curves import prior_shares, risk_curve
from shrinkwise.present.plots import style
from shrinkwise.present.plots.style import INK, RAW, SHRUNK
from shrinkwise.present.selection import sample
from shrinkwise.present.subject import Subject
from shrinkwise.results.estimates import some_rows

_MOST_PRIORS = 150
_PRIOR_POINTS = 120


def risk(subject: Subject, ax: Axes) -> list[str]:
    result, scale = subject.result, subject.result.settings.scale
    variances, risks = risk_curve(result)
    if not len(risks):
        raise style.NothingToShow
    x, best = variances * scale.per**2, risks.argmin()
    ax.plot(x, risks, color=SHRUNK, linewidth=2, label="Estimated error")
    ax.scatter(x[best], risks[best], 36, color=SHRUNK, zorder=3, clip_on=False)
    ax.axhline(1, color=RAW, linestyle="--", linewidth=1.2, label="Raw")
    rule = None if result.fitted.groups else result.fitted.overall.rule
    if rule and (own := rule.true_variance() * scale.per**2) >= 0:
        own = np.clip(own, x[0], x[-1])
        ax.axvline(own, color=INK, linestyle=":", linewidth=1.6, label="Fitted λ", clip_on=False)
    style.log_axis(ax, "x", x.min(), x.max())
    ax.set_ylim(min(risks[best] - 0.03, 0), 1.08 * max(1, risks[best], min(risks.max(), 2)))
    ax.yaxis.set_major_formatter("{x:.0%}")
    ax.set_xlabel("λ, the variance of the true values (← more shrinkage)")
    ax.set_ylabel("Squared error, over the raw values'")
    style.legend(ax)
    return ["a noisy estimate, which can fall below 0" if risks[best] < 0 else ""]


def prior(subject: Subject, ax: Axes) -> list[str]:
    result, seen = subject.result, style.rows_where(style.observed(subject))
    scale = result.settings.scale
    raw, estimate = result.rows.value[seen], scale.from_user(result.estimate[seen])
    # A long table's thin tails would leave its bulk a sliver.
    bulk = np.quantile(estimate, [0.001, 0.999], method="nearest")
    low, high = style.window(bulk, np.clip(raw, *np.quantile(raw, [0.001, 0.999], method="nearest")))
    pad = (high - low) / min(len(seen), 50) ** 0.7
    low, high = np.clip([low - pad, high + pad], *result.settings.family.range)
    counts, edges = np.histogram(raw, int(np.clip(2 * len(seen) ** 0.45, 6, 80)), (low, high))
    edges = scale.to_user(edges)
    ax.stairs(counts, edges, fill=True, facecolor=f"{RAW}33", edgecolor=RAW, linewidth=1, label="Raw values")

    fine, top = np.linspace(low, high, _PRIOR_POINTS + 1), counts.max()
    shares = prior_shares(some_rows(result, sample(seen, _MOST_PRIORS)), fine)
    heights = shares * len(seen) * _PRIOR_POINTS / len(counts)
    if np.isfinite(heights).all():
        middles = scale.to_user((fine[1:] + fine[:-1]) / 2)
        ax.plot(middles, heights, color=SHRUNK, linewidth=2, label="True values, as fitted")
        top = np.clip(heights.max(), top, 4 * top)
    style.value_axis(subject, ax, "x", edges, np.zeros(0))
    ax.set(ylim=(0, 1.06 * top), ylabel="Rows")
    ax.yaxis.get_major_locator().set_params(integer=True)  # type: ignore[call-arg]
    ax.yaxis.set_major_formatter("{x:,.0f}")
    style.legend(ax)
    hidden = len(seen) - counts.sum()
    return [f"{hidden:,} raw off the scale" if hidden else "", "peak cut off" if heights.max() > top else ""]
