"""The YAML and JSON files in which Xopt and Badger keep a run, read as plain data."""

from kids_bo.tuning.records.dumps.arguments import arguments_of
from kids_bo.tuning.records.dumps.loading import Dump, is_dump, load
from kids_bo.tuning.records.dumps.rows import table_of

__all__ = ["Dump", "arguments_of", "is_dump", "load", "table_of"]
