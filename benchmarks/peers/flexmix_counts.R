# Rscript flexmix_counts.R DATA.csv K STARTS: the first column, a count, on all the others.
suppressMessages(library(flexmix))
arguments <- commandArgs(TRUE)
data <- read.csv(arguments[1])
set.seed(1)
best <- stepFlexmix(
  reformulate(names(data)[-1], names(data)[1]), data = data, k = as.integer(arguments[2]),
  nrep = as.integer(arguments[3]), model = FLXMRglm(family = "poisson"),
  control = list(minprior = 0), verbose = FALSE
)
cat(jsonlite::toJSON(list(loglik = best@logLik), auto_unbox = TRUE, digits = NA))
