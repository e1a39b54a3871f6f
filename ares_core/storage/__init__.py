"""The workspace: Parquet artifacts, DuckDB views and the MLflow record."""
