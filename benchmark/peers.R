# Rscript peers.R PEER FOLDER: times one peer on FOLDER/data.csv, and writes its seconds and answer.
arguments <- commandArgs(trailingOnly = TRUE)
peer <- arguments[1]
setwd(arguments[2])
if (peer != "loglin") suppressMessages(library(sub(":.*", "", peer), character.only = TRUE))
data <- read.csv("data.csv", stringsAsFactors = TRUE)
sets <- strsplit(readLines("sets.txt"), " ")

if (peer == "loglin") {
  counts <- table(data)
  run <- function() loglin(counts, sets, fit = TRUE, print = FALSE, iter = 1000)
  answer <- function(fit) sum((counts * log(fit$fit / nrow(data)))[counts > 0])
} else if (peer == "bnlearn:bn.fit") {
  dag <- model2network(readLines("sets.txt"))
  run <- function() bn.fit(dag, data)
  answer <- function(fit) logLik(fit, data)
} else if (peer == "bnlearn:hc") {
  barred <- if (length(sets)) tiers2blacklist(sets)
  run <- function() hc(data, blacklist = barred)
  answer <- function(fit) match(t(arcs(fit)), names(data)) - 1
} else if (peer == "ggm:fitConGraph") {
  joined <- matrix(0, ncol(data), ncol(data), dimnames = list(names(data), names(data)))
  for (edge in sets) joined[edge[1], edge[2]] <- joined[edge[2], edge[1]] <- 1
  n <- nrow(data)
  run <- function() fitConGraph(joined, cov(data) * (n - 1) / n, n)
  answer <- function(fit) -n / 2 * (determinant(fit$Shat)$modulus + ncol(data) * log(2 * pi * exp(1)))
} else if (peer == "lavaan:lavCor") {
  run <- function() lavCor(data, ordered = names(data))
  answer <- as.vector
}

seconds <- c()
while (length(seconds) < 5 && sum(seconds) < 4) {
  seconds <- c(seconds, system.time(fit <- run())[["elapsed"]])
}
writeLines(format(c(min(seconds), answer(fit)), digits = 15), "result.txt")
