# Rscript mixed.R lme4|glmmTMB FILE FORMULA prints the seconds that a REML fit takes, and its criterion.
arguments <- commandArgs(trailingOnly = TRUE)
frame <- read.csv(arguments[2])
formula <- as.formula(arguments[3])
for (name in setdiff(names(frame), "y")) frame[[name]] <- factor(frame[[name]])
suppressMessages(library(arguments[1], character.only = TRUE))
seconds <- system.time(
  fit <- if (arguments[1] == "lme4") {
    lmer(formula, frame, control = lmerControl(calc.derivs = FALSE))
  } else {
    glmmTMB(formula, frame, REML = TRUE, se = FALSE, control = glmmTMBControl(parallel = parallel::detectCores()))
  }
)[["elapsed"]]
cat(seconds, if (arguments[1] == "lme4") REMLcrit(fit) else 2 * fit$fit$objective, "\n")
