"""Checks Zeolite's answers against DuckDB's, and times it beside DuckDB, Polars and DataFusion."""
