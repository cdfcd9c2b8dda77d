"""Rows that stay where they are stored: in Parquet files, or in a Spark frame."""
