# Writes the JSON files beside this script: generated problems, and what R's packages make of them.
#
#     Rscript tests/reference/make.R
#
# Needs metafor, limma and jsonlite. Inputs are rounded before fitting, so the files hold them exactly.

suppressPackageStartupMessages({
  library(metafor)
  library(limma)
})

folder <- dirname(sub("--file=", "", grep("--file=", commandArgs(), value = TRUE)))

# One case a line keeps the files small and their diffs readable.
write_cases <- function(file, package, cases) {
  json <- function(x) jsonlite::toJSON(x, auto_unbox = TRUE, digits = I(12), na = "string", null = "null")
  lines <- sprintf('"%s":%s', names(cases), vapply(cases, json, ""))
  source <- paste(package, packageVersion(package))
  writeLines(sprintf('{"source":"%s","cases":{\n%s\n}}', source, paste(lines, collapse = ",\n")),
             file.path(folder, file))
}

# ---- Random effects: y ~ N(X beta, tau2 + variance) ----

draw_units <- function(seed, p, k, tau2, log_variance_sd) {
  set.seed(seed)
  covariates <- matrix(round(rnorm(p * k), 3), p, k)
  variance <- signif(exp(rnorm(p, -1, log_variance_sd)), 4)
  # With tau2 = 0 the noise is damped too, which puts the likelihood's maximum on the boundary.
  noise <- rnorm(p, 0, sqrt(variance)) * if (tau2 > 0) 1 else 0.6
  y <- round(drop(2 + covariates %*% (seq_len(k) / 2)) + rnorm(p, 0, sqrt(tau2)) + noise, 4)
  list(y = y, variance = variance, covariates = if (k > 0) covariates)
}

fit_units <- function(units, method) {
  design <- cbind(rep(1, length(units$y)), units$covariates)
  fit <- rma(units$y, units$variance, mods = design, intercept = FALSE, method = method,
             control = list(threshold = 1e-12, maxiter = 10000, stepadj = 0.5))
  best <- blup(fit)
  limits <- confint(fit, control = list(tol = 1e-12, tau2.max = 1e4))$random["tau^2", ]
  list(tau2 = fit$tau2, tau2_se = fit$se.tau2, coefficients = I(c(fit$beta)), coefficients_se = I(fit$se),
       blup = best$pred, blup_se = best$se, q = fit$QE, p_value = fit$QEp, i_squared = fit$I2 / 100,
       lower = limits[["ci.lb"]], upper = limits[["ci.ub"]])
}

write_cases("metafor.json", "metafor", lapply(
  list(
    plain = draw_units(1, 30, 0, 0.5, 0.8),
    few = draw_units(2, 6, 0, 2, 0.5),
    wide_variances = draw_units(3, 40, 0, 0.2, 3),
    one_covariate = draw_units(4, 25, 1, 0.4, 0.8),
    three_covariates = draw_units(5, 50, 3, 1, 1.2),
    no_spread = draw_units(6, 15, 0, 0, 0.8),
    no_spread_covariate = draw_units(7, 15, 1, 0, 0.8)
  ),
  function(units) c(units, lapply(c(reml = "REML", ml = "ML", "dersimonian-laird" = "DL"), fit_units, units = units))
))

# ---- Moderated variances ----

squeeze <- function(seed, df, prior_df) {
  set.seed(seed)
  p <- 40
  # Equal true variances, observed at even quantiles of a tighter law, give an infinite prior df.
  variance <- if (is.finite(prior_df)) {
    2 * prior_df / rchisq(p, prior_df) * rchisq(p, df) / df
  } else {
    2 * sample(qchisq(ppoints(p), 2 * df) / (2 * df))
  }
  variance <- signif(variance, 5)
  # From 3.62, limma fits unequal df another way, unless it is asked for this one.
  fit <- if (packageVersion("limma") < "3.62") squeezeVar(variance, df) else squeezeVar(variance, df, legacy = TRUE)
  list(variance = variance, df = df, prior_df = fit$df.prior, prior_variance = fit$var.prior,
       moderated = rep_len(fit$var.post, p))
}

write_cases("limma.json", "limma", list(
  equal_df = squeeze(11, 4, 6),
  unequal_df = squeeze(12, rep(c(1, 2, 3, 5, 20), 8), 5),
  infinite_prior_df = squeeze(13, 4, Inf)
))

# ---- Units nested in groups, with known sampling variances ----

nested <- function(seed, k) {
  set.seed(seed)
  group <- rep(1:12, c(1, 2, 3, 4, 5, 6, 2, 3, 4, 4, 5, 3))
  p <- length(group)
  unit <- seq_len(p)
  covariates <- matrix(round(rnorm(p * k), 3), p, k)
  variance <- signif(exp(rnorm(p, -1.5, 0.7)), 4)
  design <- cbind(1, covariates)
  y <- round(drop(design %*% seq_len(k + 1)) + rnorm(12)[group] + rnorm(p, 0, sqrt(0.4 + variance)), 4)
  fit_by <- function(method) {
    fit <- rma.mv(y, variance, mods = design, intercept = FALSE, random = ~ 1 | group / unit,
                  data = data.frame(group, unit), method = method,
                  control = list(optimizer = "Nelder-Mead", reltol = 1e-15, maxit = 10000))
    effects <- ranef(fit)
    group_effect <- effects[["group"]][as.character(group), "intrcpt"]
    unit_effect <- effects[["group/unit"]][paste(group, unit, sep = "/"), "intrcpt"]
    list(group_variance = fit$sigma2[1], unit_variance = fit$sigma2[2], coefficients = I(c(fit$beta)),
         coefficients_se = I(fit$se), group_effect = group_effect,
         blup = unname(drop(design %*% fit$beta)) + group_effect + unit_effect)
  }
  list(y = y, variance = variance, group = group, covariates = if (k > 0) covariates,
       reml = fit_by("REML"), ml = fit_by("ML"))
}

write_cases("nested.json", "metafor", list(plain = nested(21, 0), one_covariate = nested(22, 1)))
