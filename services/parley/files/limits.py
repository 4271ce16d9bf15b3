"""How much of a file is read. The limits on the decision itself are in `parley.protocol.limits`."""

from parley.protocol.limits import MIB

MAX_VALUES = 5_000_000  # values in a document, or cells in a table
MAX_NESTING = 64
MAX_TYPED_BYTES = 4 * MIB  # TOML and YAML, whose parsers are slow
MAX_UNPACKED_BYTES = 128 * MIB
MAX_COLUMNS = 1_000
MAX_SPARE_ROWS = 1_000  # titles, headers and totals, on top of the options
