"""Parquet files."""

from pathlib import Path

import pyarrow as pa
import pyarrow.parquet

from gridlens.io.files import checked_size, damaged, too_large
from gridlens.io.sheets.sheet import MAX_BYTES, Sheet, all_joined, check_shape

_TEXT_TYPES = (pa.string(), pa.large_string())


def read_parquet(path: Path) -> Sheet:
    checked_size(path, MAX_BYTES)
    try:
        with pa.OSFile(str(path)) as file:
            metadata = pyarrow.parquet.read_metadata(file)
            check_shape(str(path), metadata.num_rows, metadata.num_columns)
            if sum(metadata.row_group(i).total_byte_size for i in range(metadata.num_row_groups)) > 4 * MAX_BYTES:
                raise too_large(str(path), f"{4 * MAX_BYTES >> 20} MiB once unpacked")
            text = [field.name for field in metadata.schema.to_arrow_schema() if field.type in _TEXT_TYPES]
            table = pyarrow.parquet.ParquetFile(file, metadata=metadata, read_dictionary=text).read(use_threads=False)
        table.validate(full=True)
        # pandas stores an index that has no name under this one.
        headers = [
            "time" if field.name == "__index_level_0__" and pa.types.is_timestamp(field.type) else field.name
            for field in table.schema
        ]
        columns = table.columns
        del table
        return Sheet(headers, all_joined(columns))
    except (pa.ArrowException, OSError, UnicodeError) as error:
        raise damaged(str(path), "Parquet", error) from error
