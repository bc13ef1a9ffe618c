"""What a build stores: the ledger, the provenance and the output files."""
