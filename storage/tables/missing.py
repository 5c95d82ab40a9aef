"""The spellings of "missing", in upper case: one set for every table, and how each kind of column differs from it."""

MISSING_ANYWHERE = frozenset(["", ".", "-", "--", "---", "?", "NA", "N/A", "#N/A", "NAN", "NULL"])

# A position, a chromosome, or a fact about a sample.
NO_FACT = MISSING_ANYWHERE | {"NONE", "UNKNOWN"}

# A covariate. "N", "X" and "none" may be its classes.
NO_COVARIATE = MISSING_ANYWHERE | {"*", "MISSING"}

# What labs and programs write for an assay that gave no result. NTC is a no-template control.
_FAILURES = frozenset(
    ["..", "./.", "??", "?/?", "N", "NN", "NONE", "U", "X", "XX", "NC", "NOCALL", "NO CALL", "NO_CALL", "FAIL",
     "FAILED", "UNCALLABLE", "MISSING", "NTC", "UNUSED", "BAD", "DUPE", "EMPTY"]
)  # fmt: skip

# A genotype. One dash or two may be a deletion, so each reader judges those.
NO_GENOTYPE = (MISSING_ANYWHERE - {"-", "--"}) | _FAILURES | {"-9"}

# One allele of a ped file.
NO_ALLELE = MISSING_ANYWHERE | {"0", "N", "-9"}

# A trait. -9 may be a true value, so the rest of its column judges that.
NO_MEASUREMENT = MISSING_ANYWHERE | _FAILURES | {"*"}

# The name of a line or an environment. A dash may name a treatment.
NO_NAME = frozenset(["", ".", "NA", "#N/A"])
