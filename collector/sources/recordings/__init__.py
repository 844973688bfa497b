"""Recordings: port samples in CSV or Parquet, written from reports and replayed as reports."""
