# Rscript blues.R PLOTS.csv FORMULA OUT.csv [defaults]
# Writes lme4's variances, and its BLUEs with their standard errors. Unless "defaults", it converges to many more digits.
suppressMessages(library(lme4))
given <- commandArgs(trailingOnly = TRUE)
plots <- read.csv(given[1], colClasses = c(rep("factor", 4), "numeric"))
tight <- lmerControl(optimizer = "bobyqa", optCtrl = list(rhoend = 1e-10), calc.derivs = FALSE)
fit <- lmer(as.formula(given[2]), plots, control = if (length(given) > 3) lmerControl() else tight)
variances <- as.data.frame(VarCorr(fit))
found <- rbind(
  data.frame(name = variances$grp, value = variances$vcov, standard_error = NA),
  data.frame(name = sub("^line", "", names(fixef(fit))), value = fixef(fit), standard_error = sqrt(diag(vcov(fit))))
)
found[-1] <- signif(found[-1], 8)
write.csv(found, given[3], row.names = FALSE, quote = FALSE, na = "")
