# Rscript rrblup.R CALLS.csv OUT.csv
# CALLS has a row for each line: its value, and then its allele counts. Writes rrBLUP's effects and standard errors.
given <- commandArgs(trailingOnly = TRUE)
lines <- as.matrix(read.csv(given[1], check.names = FALSE))
with_errors <- ncol(lines) < 5000  # they take a matrix of markers x markers
fit <- rrBLUP::mixed.solve(lines[, 1], Z = lines[, -1], SE = with_errors)
found <- data.frame(marker = colnames(lines)[-1], effect = signif(fit$u, 8))
if (with_errors) found$standard_error <- signif(fit$u.SE, 8)
write.csv(found, given[2], row.names = FALSE, quote = FALSE)
