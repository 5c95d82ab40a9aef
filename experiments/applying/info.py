"""What the output of `apply` says of each marker: VCF's INFO, as typed values."""

import numpy as np

from ...storage.formats.writers.header import Info, InfoField

INFO: Info = {
    "ERR": InfoField("Float", "Expected share of wrong calls among those that were imputed here", ".3g"),
    "ERR_N": InfoField("Integer", "Calls that ERR rests on: those imputed, and those hidden in the check"),
    "IMP": InfoField("Flag", "The targets lacked this marker, so every call is imputed"),
    "R2": InfoField("Float", "The algorithm's own estimate of the dosage r2 at an IMP marker", ".2f"),
    "FILLED": InfoField("Integer", "Missing calls that were filled at a marker of the targets"),
    "POOR": InfoField("Flag", "Imputed no better than by the commonest genotype, in some or all samples"),
    "ALIGN": InfoField("String", "How the targets' marker differed from the population's"),
    "AMBIG": InfoField("Flag", "The alleles do not tell the strand, as at A/T and C/G markers"),
    "WAS": InfoField("String", "Chromosome and position in the targets' file, of an unplaced marker"),
}

_DTYPES = {"Flag": bool, "Integer": np.int64, "Float": np.float64, "String": object}
_FIRST_IN_A_RECORD = ("IMP", "ALIGN", "AMBIG", "WAS", "ERR", "ERR_N")

# Of `variant_info`. A record lists its fields in this order.
INFO_DTYPE = np.dtype([(key, _DTYPES[INFO[key].type]) for key in dict.fromkeys([*_FIRST_IN_A_RECORD, *INFO])])
