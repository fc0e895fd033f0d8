"""How accurate the default method is, and how honest its intervals and its risk are."""
