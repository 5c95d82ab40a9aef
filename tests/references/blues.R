# Rscript blues.R PLOTS.csv FORMULA OUT.csv [defaults]
# Writes lme4's variances, and its BLUEs with their standard errors. Unless "defaults", it converges to many more digits.
# A BLUE includes the mean of the other fixed terms over the plots.
suppressMessages(library(lme4))
given <- commandArgs(trailingOnly = TRUE)
plots <- read.csv(given[1], colClasses = c(rep("factor", 4), rep("numeric", 4)))
tight <- lmerControl(optimizer = "bobyqa", optCtrl = list(rhoend = 1e-10), calc.derivs = FALSE)
fit <- suppressMessages(lmer(as.formula(given[2]), plots, control = if (length(given) > 3) lmerControl() else tight))
variances <- as.data.frame(VarCorr(fit))
lines <- seq_len(nlevels(plots$line))
means <- matrix(colMeans(getME(fit, "X")), length(lines), length(fixef(fit)), byrow = TRUE)
means[, lines] <- diag(length(lines))
errors <- sqrt(diag(means %*% vcov(fit) %*% t(means)))
found <- rbind(
  data.frame(name = variances$grp, value = variances$vcov, standard_error = NA),
  data.frame(name = levels(plots$line), value = drop(means %*% fixef(fit)), standard_error = errors)
)
found[-1] <- signif(found[-1], 8)
write.csv(found, given[3], row.names = FALSE, quote = FALSE, na = "")
