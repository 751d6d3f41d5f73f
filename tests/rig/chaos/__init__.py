"""Random histories of a home in which everything fails, and a judge of the twelve promises."""
