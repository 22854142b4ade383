"""Deciding from a table's header and first rows what each column is."""
