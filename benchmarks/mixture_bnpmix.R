# Runs one BNPmix chain for mixture.py, writes its labels as 32-bit integers and prints its CPU seconds.
# Arguments: data file, labels file, method, discount, sweeps, seed.
arguments <- commandArgs(trailingOnly = TRUE)
suppressMessages(library(BNPmix))
y <- as.matrix(read.csv(arguments[1], header = FALSE))
d <- ncol(y)
sweeps <- as.integer(arguments[5])

prior <- list(strength = 1, discount = as.numeric(arguments[4]), m0 = rep(0, d), k0 = 0.1)
if (d == 1) {
  y <- as.vector(y)
  prior <- c(prior, list(a0 = 1.5, b0 = 0.125))
} else {
  prior <- c(prior, list(n0 = d + 2, Sigma0 = 0.25 * diag(d)))
}
mcmc <- list(
  niter = sweeps, nburn = sweeps %/% 4, method = arguments[3], model = "LS", hyper = FALSE, print_message = FALSE
)
# A grid of two points keeps the evaluation of densities out of the timing.
output <- list(out_type = "CLUST", grid = if (d == 1) c(0, 1) else matrix(0, 2, d))

set.seed(as.integer(arguments[6]))
time <- system.time(fit <- PYdensity(y, mcmc = mcmc, prior = prior, output = output))
writeBin(as.integer(t(fit$clust)), arguments[2], size = 4)
cat(time[["user.self"]] + time[["sys.self"]], "\n")
