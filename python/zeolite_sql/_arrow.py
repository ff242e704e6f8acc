"""The engine's rows for pyarrow, which cannot filter, sort or nest the views in which the engine keeps strings."""

import pyarrow as pa

from ._native import Batches


def table(batches: Batches) -> pa.Table:
    """Only columns that hold strings or bytes are copied."""
    rows = pa.table(batches)
    columns = [column.cast(_without_views(column.type)) for column in rows.columns]
    return pa.Table.from_arrays(columns, rows.column_names) if columns else rows


def _without_views(type: pa.DataType) -> pa.DataType:
    if pa.types.is_map(type):
        return pa.map_(_without_views(type.key_type), _without_views(type.item_type))
    if pa.types.is_list(type):
        return pa.list_(_without_views(type.value_type))
    if pa.types.is_struct(type):
        return pa.struct(field.with_type(_without_views(field.type)) for field in type)
    return {pa.string_view(): pa.large_string(), pa.binary_view(): pa.large_binary()}.get(type, type)
