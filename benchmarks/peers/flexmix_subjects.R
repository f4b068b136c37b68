# Rscript flexmix_subjects.R DATA.csv K STARTS, where the data have id, time and a count y.
suppressMessages(library(flexmix))
arguments <- commandArgs(TRUE)
data <- read.csv(arguments[1])
set.seed(1)
best <- stepFlexmix(
  y ~ time + I(time^2) | id, data = data, k = as.integer(arguments[2]),
  nrep = as.integer(arguments[3]), model = FLXMRglm(family = "poisson"),
  control = list(minprior = 0), verbose = FALSE
)
cat(jsonlite::toJSON(list(loglik = best@logLik), auto_unbox = TRUE, digits = NA))
