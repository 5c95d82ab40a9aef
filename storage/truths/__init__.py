"""Truth stores: a population's genotypes, as VCF Zarr."""
