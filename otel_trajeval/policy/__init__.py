"""The policy file: its format, its loading, and the expressions, schemas and patterns in it."""
