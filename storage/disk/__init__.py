"""Writing files and Zarr stores so that a crash loses nothing."""
