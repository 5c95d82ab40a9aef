"""Association: simulate a trial with known loci, and scan for them."""
