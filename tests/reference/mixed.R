# Writes mixed.json beside this script: generated tables with factors, time or place, and R's fits of them.
#
#     Rscript tests/reference/mixed.R
#
# Needs metafor, lme4, glmmTMB and jsonlite. Every model has a slope on z, the structure, and an effect
# for each row. Inputs are rounded before fitting, so the file holds them exactly.

suppressPackageStartupMessages({
  library(metafor)
  library(lme4)
  library(glmmTMB)
})

correlated <- function(distance, range) drop(rnorm(nrow(distance)) %*% chol(exp(-distance / range)))

# ---- Structures, each with an effect whose variance is near 1 ----

crossed <- function() {
  d <- data.frame(a = sample(20, 120, TRUE), b = sample(8, 120, TRUE))
  cbind(d, effect = rnorm(20)[d$a] + 0.7 * rnorm(8)[d$b])
}

series <- function(times, rows) {
  d <- expand.grid(time = times, unit = 1:16)
  d$effect <- c(replicate(16, rnorm(1) + correlated(as.matrix(dist(times)), 3)))
  d[sort(sample(nrow(d), rows)), ]
}

places <- function() {
  spots <- matrix(round(runif(200, 0, 10), 2), 100)
  at <- c(1:100, 1:20)
  data.frame(x = spots[at, 1], y = spots[at, 2], effect = correlated(as.matrix(dist(spots)), 2)[at])
}

observe <- function(d, family) {
  p <- nrow(d)
  d$z <- round(rnorm(p), 2)
  linear <- d$effect + 0.5 * d$z + rnorm(p, 0, 0.5)
  d$effect <- NULL
  rownames(d) <- NULL
  if (family == "normal") {
    d$variance <- signif(exp(rnorm(p, -1.5, 0.7)), 3)
    d$value <- round(rnorm(p, 2 + linear, sqrt(d$variance)), 3)
  } else if (family == "equal") {
    d$variance <- 0.2
    d$value <- round(rnorm(p, 2 + linear, sqrt(0.2)), 3)
  } else if (family == "binomial") {
    d$trials <- sample(40:160, p, TRUE)
    d$successes <- rbinom(p, d$trials, plogis(0.5 * linear - 0.7))
  } else {
    d$exposure <- round(runif(p, 10, 50), 1)
    d$count <- rpois(p, d$exposure * exp(0.5 * linear))
  }
  d
}

# ---- Fits. Each gives the coefficients, and every row's fitted true value. ----

by_metafor <- function(d, method, random, ...) {
  d$row <- seq_len(nrow(d))
  d$all <- 1
  fit <- rma.mv(value ~ z, variance, random = c(random, ~ 1 | row), data = d, ...,
                method = toupper(method), control = list(rel.tol = 1e-9))
  list(package = "metafor", method = method, coefficients = unname(coef(fit)), se = fit$se,
       variances = c(fit$sigma2, fit$tau2[fit$tau2 > 0]),
       estimate = d$value - d$variance * drop(solve(fit$M, resid(fit))))
}

# The residual variance is the known one plus the rows' own.
by_lmer <- function(d, method) {
  fit <- lmer(value ~ z + (1 | a) + (1 | b), d, REML = method == "reml")
  list(package = "lme4", method = method, coefficients = unname(fixef(fit)),
       se = unname(sqrt(diag(as.matrix(vcov(fit))))),
       estimate = unname(d$value - d$variance / sigma(fit)^2 * resid(fit)))
}

by_laplace <- function(d, family, random, package) {
  d$row <- seq_len(nrow(d))
  d$all <- 1
  if (!is.null(d$time)) d$when <- numFactor(d$time)
  if (!is.null(d$x)) d$where <- numFactor(d$x, d$y)
  fixed <- c(binomial = "cbind(successes, trials - successes) ~ z", poisson = "count ~ z + offset(log(exposure))")
  formula <- as.formula(paste(fixed[family], "+ (1 | row) +", random))
  fit <- if (package == "lme4") glmer(formula, d, family) else glmmTMB(formula, d, family)
  table <- if (package == "lme4") coef(summary(fit)) else coef(summary(fit))$cond
  list(package = package, method = "ml", coefficients = unname(table[, 1]), se = unname(table[, 2]),
       estimate = unname(fitted(fit)) / if (family == "poisson") d$exposure else 1)
}

case <- function(seed, structure, family, options, fit) {
  set.seed(seed)
  d <- observe(structure(), family)
  list(table = as.list(d), options = options, fits = fit(d))
}

both <- function(fit, ...) function(d) lapply(c("reml", "ml"), function(method) fit(d, method, ...))

counts <- function(name, seed, structure, options, random, packages = "glmmTMB") {
  families <- c("binomial", "poisson")
  cases <- lapply(seq_along(families), function(i) {
    case(seed + i, structure, families[i], options,
         function(d) lapply(packages, function(package) by_laplace(d, families[i], random, package)))
  })
  setNames(cases, paste(name, families))
}

factors <- list(factors = c("a", "b"))
over <- list(within = "unit", over = "time")
near <- list(near = c("x", "y"))
yearly <- function() series(1:10, 150)
uneven <- function() series(c(0, 0.5, 2, 3, 3.25, 5, 8, 9, 10, 14), 130)
in_time <- list(~ time | unit, ~ 1 | unit)

cases <- c(
  list(
    "crossed normal" = case(1, crossed, "normal", factors, both(by_metafor, list(~ 1 | a, ~ 1 | b))),
    "crossed equal errors" = case(2, crossed, "equal", factors, both(by_lmer)),
    "yearly normal" = case(3, yearly, "normal", over, both(by_metafor, in_time, struct = "AR")),
    "uneven normal" = case(4, uneven, "normal", over, both(by_metafor, in_time, struct = "CAR")),
    "places normal" = case(5, places, "normal", near, both(by_metafor, list(~ x + y | all), struct = "SPEXP"))
  ),
  counts("crossed", 10, crossed, factors, "(1 | a) + (1 | b)", c("lme4", "glmmTMB")),
  counts("yearly", 20, yearly, over, "(1 | unit) + ar1(0 + when | unit)"),
  counts("places", 30, places, near, "exp(0 + where | all)")
)

json <- function(x) jsonlite::toJSON(x, auto_unbox = TRUE, digits = I(7))
versions <- sapply(c("metafor", "lme4", "glmmTMB"), function(name) paste(name, packageVersion(name)))
writeLines(
  sprintf('{"source":"%s","cases":{\n%s\n}}', paste(versions, collapse = ", "),
          paste(sprintf('"%s":%s', names(cases), vapply(cases, json, "")), collapse = ",\n")),
  file.path(dirname(sub("--file=", "", grep("--file=", commandArgs(), value = TRUE))), "mixed.json")
)
