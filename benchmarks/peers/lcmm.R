# Rscript lcmm.R DATA.csv K STARTS DEGREE, where the data have id, time, y and x.
suppressMessages(library(lcmm))
arguments <- commandArgs(TRUE)
data <- read.csv(arguments[1])
k <- as.integer(arguments[2])
starts <- as.integer(arguments[3])
curve <- if (arguments[4] == "2") ~ time + I(time^2) else ~ time
fixed <- update(curve, y ~ . + x)
set.seed(1)

one <- eval(bquote(hlme(.(fixed), random = .(curve), subject = "id", data = data)))
best <- eval(bquote(gridsearch(
  hlme(.(fixed), mixture = .(curve), random = .(curve), subject = "id", ng = .(k), data = data),
  rep = .(starts), maxiter = 30, minit = one
)))
cat(jsonlite::toJSON(list(loglik = best$loglik), auto_unbox = TRUE, digits = NA))
