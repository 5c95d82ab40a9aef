# Rscript kinship.R PLOTS.csv KINSHIP.csv MARKERS.csv DESIGN OUT.csv
# Fits random lines with their kinship in lme4, beside the random terms in DESIGN. Writes the refined first stage, the
# variances of the single stage, and each marker's effect in a single stage whose variances are all estimated anew.
suppressMessages(library(lme4))
given <- commandArgs(trailingOnly = TRUE)
plots <- read.csv(given[1], colClasses = c(rep("factor", 4), rep("numeric", 4)))
plots$polygenic <- plots$line
lines <- levels(plots$line)
kinship <- as.matrix(read.csv(given[2], row.names = 1, check.names = FALSE))[lines, lines]
markers <- read.csv(given[3], row.names = 1, check.names = FALSE)
model <- function(lines) as.formula(paste("value ~", lines, "+", given[4]))

# Independent effects times the kinship's root have the kinship as their covariance.
with_kinship <- function(formula) {
  parts <- lFormula(formula, plots)
  terms <- parts$reTrms$Ztlist
  terms[["1 | polygenic"]] <- Matrix(chol(kinship), sparse = TRUE) %*% terms[["1 | polygenic"]]
  parts$reTrms$Zt <- do.call(rbind, terms)
  deviance <- do.call(mkLmerDevfun, parts)
  best <- optimizeLmer(deviance, optimizer = "bobyqa", calc.derivs = FALSE, control = list(rhoend = 1e-8))
  mkMerMod(environment(deviance), best, parts$reTrms, parts$fr)
}
rows <- function(part, name, value, standard_error = NA) data.frame(part, name, value, standard_error)
variances <- function(part, fit) with(as.data.frame(VarCorr(fit)), rows(part, grp, vcov))

first <- with_kinship(model("(1 | polygenic)"))
free <- lmer(model("0 + line"), plots, control = lmerControl(check.conv.singular = "ignore"))
held <- getME(first, "theta")[names(getME(free, "theta"))]
second <- lmer(model("0 + line"), plots, start = held, control = lmerControl(optimizer = NULL, calc.derivs = FALSE))
found <- rbind(
  variances("refined", first),
  rows("blue", lines, fixef(second), sqrt(diag(vcov(second))) * sigma(first) / sigma(second)),
  variances("single", with_kinship(model("(1 | polygenic) + (1 | line)")))
)
for (name in names(markers)) {
  plots$marker <- markers[as.character(plots$line), name]
  fit <- with_kinship(model("marker + (1 | polygenic) + (1 | line)"))
  found <- rbind(found, rows("marker", name, fixef(fit)[2], sqrt(vcov(fit)[2, 2])))
}
found[3:4] <- signif(found[3:4], 7)
write.csv(found, given[5], row.names = FALSE, quote = FALSE, na = "")
