"""Review by email: each email links to the desk, where the decision is made."""
