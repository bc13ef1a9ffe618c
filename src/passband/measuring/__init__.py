"""The loop that joins the policy, the verifier, the ledger and the statistics."""
