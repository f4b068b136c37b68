# Rscript polca.R DATA.csv LARGEST_K STARTS: each k's log-likelihood and BIC. Every column is an item.
suppressMessages(library(poLCA))
arguments <- commandArgs(TRUE)
data <- data.frame(lapply(read.csv(arguments[1]), function(item) as.integer(factor(item))))
items <- as.formula(sprintf("cbind(%s) ~ 1", toString(names(data))))
set.seed(1)

cells <- lapply(1:as.integer(arguments[2]), function(k) {
  fit <- poLCA(items, data, nclass = k, nrep = as.integer(arguments[3]), verbose = FALSE)
  list(k = k, loglik = fit$llik, bic = fit$bic)
})
cat(jsonlite::toJSON(cells, auto_unbox = TRUE, digits = NA))
