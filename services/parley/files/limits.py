"""How much of a file is read. The limits on the decision itself are in `parley.protocol.limits`."""

from parley.protocol.limits import MAX_OPTIONS, MIB

MAX_VALUES = 5_000_000  # values in a document, or cells in a table
MAX_NESTING = 64
MAX_TYPED_BYTES = 4 * MIB  # TOML and YAML, whose parsers are slow
MAX_DOTTED_PARTS = 200_000  # in all of a TOML file's keys
MAX_ALIASED_VALUES = 1_000_000  # what a YAML file's aliases may add to it

MAX_RECEIPT_BYTES = 512 * MIB
MAX_RECEIPT_VALUES = 16_000_000  # a local record has seven for each verdict

MAX_COLUMNS = 1_000
MAX_ROWS = MAX_OPTIONS + 1_000  # that hold something: options, titles, headers and totals
MAX_LINES = 2**20  # empty ones too; as many as a worksheet has
MAX_UNPACKED_BYTES = 128 * MIB  # a workbook's parts, and the text of its cells
MAX_INDEX_BYTES = 8 * MIB  # a workbook's list of worksheets, or of styles

TOO_DEEP = f"nesting is past the limit of {MAX_NESTING} levels"
