# Rscript recovery.R flexmix|mclust SAMPLES.csv FAMILY TRIALS COVARIATES LARGEST_K
# For each sample: the k that BIC chooses under the package's defaults, and the adjusted Rand index.
suppressMessages({ library(flexmix); library(mclust) })
arguments <- commandArgs(TRUE)
data <- read.csv(arguments[2])
family <- arguments[3]
trials <- as.integer(arguments[4])
covariates <- arguments[5]
ks <- 1:as.integer(arguments[6])
x <- grep("^x", names(data), value = TRUE)
set.seed(1)

by_flexmix <- function(rows) {
  joint <- as.formula(sprintf("cbind(%s) ~ 1", toString(x)))
  drivers <- c(
    if (family != "none") FLXMRglm(family = family),
    switch(covariates, xnormal = FLXMCmvnorm(joint, diagonal = FALSE), xbinomial = FLXMCmvbinary(joint))
  )
  y <- if (family == "binomial") sprintf("cbind(y, %d - y)", trials) else "y"
  formula <- if (family == "none") joint else as.formula(paste(y, "~", paste(x, collapse = "+")))
  fits <- lapply(ks, function(k) {
    try(stepFlexmix(formula, data = rows, k = k, model = drivers, verbose = FALSE), silent = TRUE)
  })
  fits <- Filter(function(fit) is(fit, "flexmix"), fits)
  best <- fits[[which.min(sapply(fits, BIC))]]
  list(k = best@k, classes = clusters(best))
}

by_mclust <- function(rows) {
  best <- Mclust(rows[c(x, if (family != "none") "y")], G = ks, verbose = FALSE)
  list(k = best$G, classes = best$classification)
}

choices <- lapply(unname(split(data, data$sample)), function(rows) {
  found <- suppressWarnings(match.fun(paste0("by_", arguments[1]))(rows))
  ari <- adjustedRandIndex(found$classes, rows$truth)
  list(k = found$k, ari = if (is.finite(ari)) ari else 1)
})
cat(jsonlite::toJSON(choices, auto_unbox = TRUE, digits = NA))
