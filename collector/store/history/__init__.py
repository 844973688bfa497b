"""The past of every port: exact events, and coarse roll-ups of its levels.

`recorder` turns updates into records, `journal` keeps those of the last day in SQLite, and `sealing` moves each
finished day to Parquet. Only `frames`, `parquet`, `reader`, `answers` and `sealing` import pandas or pyarrow, which
are large: sealing runs in a process of its own, and the others load with the first query.
"""
