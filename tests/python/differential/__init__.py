"""Differential tests on seeded random graphs. docs/development.md says what is compared, and how to run them."""
