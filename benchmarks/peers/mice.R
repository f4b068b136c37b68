# mice with its defaults, on each sample of a stacked file: INPUT OUTPUT M
arguments <- commandArgs(trailingOnly = TRUE)
stacked <- read.csv(arguments[1], stringsAsFactors = TRUE, na.strings = "")
set.seed(1)
completed <- lapply(split(stacked, stacked$sample), function(rows) {
  imputed <- mice::mice(rows[names(rows) != "sample"], m = as.integer(arguments[3]), printFlag = FALSE)
  cbind(sample = rows$sample[1], mice::complete(imputed, "long"))
})
write.csv(do.call(rbind, completed), arguments[2], row.names = FALSE)
cat("{}")
