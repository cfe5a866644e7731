# Loads this data set and redraws its main figure: the agent's mean emotions per condition over turns.
# Run `Rscript scripts/figure.R`, or source it from the data set's folder. It needs base R only.

script <- sub("^--file=", "", grep("^--file=.*figure\\.R$", commandArgs(), value = TRUE))
root <- if (length(script)) file.path(dirname(gsub("~+~", " ", script, fixed = TRUE)), "..") else "."
codebook <- read.csv(file.path(root, "codebook.tsv"), sep = "\t", colClasses = "character")

# Text stays text: "NA" and "007" are messages too.
load_table <- function(name) {
  path <- file.path(root, "data", sprintf("table-%s_data.csv", name))
  bytes <- readBin(path, "raw", file.size(path))
  # R turns carriage returns into newlines, so those inside quotes pass as a byte that UTF-8 never uses.
  returns <- which(bytes == as.raw(13))
  bytes[returns[findInterval(returns, which(bytes == as.raw(34))) %% 2 == 1]] <- as.raw(0xc0)
  copy <- tempfile()
  on.exit(unlink(copy))
  writeBin(bytes, copy)
  table <- read.csv(copy, colClasses = "character", na.strings = character(), check.names = FALSE)
  numbers <- codebook$column[codebook$table == name & codebook$type %in% c("integer", "number")]
  for (column in names(table)) {
    text <- gsub(rawToChar(as.raw(0xc0)), "\r", table[[column]], fixed = TRUE, useBytes = TRUE)
    Encoding(text) <- "UTF-8"
    table[[column]] <- if (column %in% numbers) as.numeric(text) else text
  }
  table
}

tables <- sapply(unique(codebook$table), load_table, simplify = FALSE)

# Without a condition, sessions are grouped by their regulation model.
turns <- tables$turns[tables$turns$excluded == 0, ]
regulation <- tables$sessions$regulation[match(turns$session, tables$sessions$session)]
turns$condition[turns$condition == ""] <- regulation[turns$condition == ""]

# The participant is the unit: several sessions of one person are averaged first.
keys <- c("kind", "study", "condition", "turn")
summarise <- function(measure) {
  known <- turns[!is.na(turns[[measure]]), c(keys, "participant", measure)]
  if (nrow(known) == 0) return(NULL)
  people <- aggregate(list(value = known[[measure]]), known[c(keys, "participant")], mean)
  cells <- aggregate(people["value"], people[keys], function(x) c(length(x), mean(x), sd(x)))
  n <- cells$value[, 1]
  centre <- cells$value[, 2]
  margin <- qt(0.975, pmax(n - 1, 1)) * cells$value[, 3] / sqrt(n)
  data.frame(cells[keys], measure, n, mean = centre, low = centre - margin, high = centre + margin)
}
means <- do.call(rbind, lapply(grep("^emotion_", names(turns), value = TRUE), summarise))

draw <- function(panel) {
  conditions <- unique(panel$condition)
  colours <- rep_len(c("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9"), length(conditions))
  plot(range(panel$turn), c(0, 1), type = "n", xlab = "Turn", ylab = "Mean and 95% interval", las = 1,
       main = panel$measure[1], sub = paste0(panel$study[1], " (", panel$kind[1], ")"))
  for (i in seq_along(conditions)) {
    line <- panel[panel$condition == conditions[i], ]
    line <- line[order(line$turn), ]
    band <- line[line$n > 1, ]
    polygon(c(band$turn, rev(band$turn)), c(band$low, rev(band$high)), border = NA,
            col = adjustcolor(colours[i], 0.2))
    lines(line$turn, line$mean, type = "o", col = colours[i], pch = 15 + i %% 4, lwd = 2)
  }
  legend("topleft", conditions, col = colours, pch = 15 + seq_along(conditions) %% 4, lwd = 2, bty = "n")
}

if (is.null(means)) {
  message("This data set has no appraised turns to draw.")
} else {
  output <- file.path(root, "output")
  dir.create(output, showWarnings = FALSE)
  write.csv(means, file.path(output, "means-r.csv"), row.names = FALSE, na = "")
  (if (capabilities("cairo")) cairo_pdf else pdf)(file.path(output, "figure-r.pdf"), 11, 7, onefile = TRUE)
  for (study in split(means, paste(means$kind, means$study))) {
    par(mfrow = c(2, 3))
    for (panel in split(study, factor(study$measure, unique(study$measure)))) draw(panel)
  }
  invisible(dev.off())
  message("Wrote output/means-r.csv and output/figure-r.pdf.")
}
