"""Putting old results away: when, which, and how the ledger holds that. docs/folds.md has the rules."""
