"""Seeded columns, and writing them."""

import itertools
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np
import numpy.typing as npt
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

Integers = npt.NDArray[np.int64]
ROW_GROUP_ROWS = 1 << 20
"""The default of pyarrow."""


def write_parquet(path: Path, tables: Iterable[pa.Table], compression: str = "snappy") -> None:
    tables = iter(tables)
    first = next(tables)
    with pq.ParquetWriter(path, first.schema, compression=compression) as writer:
        for table in itertools.chain([first], tables):
            writer.write_table(table)


def row_groups(rows: int) -> Iterator[Integers]:
    """The numbers of the rows, a row group at a time."""
    return (np.arange(start, min(start + ROW_GROUP_ROWS, rows)) for start in range(0, rows, ROW_GROUP_ROWS))


def skewed(random: np.random.Generator, values: int, rows: int) -> Integers:
    """Numbers below `values` by Zipf's law: the chance of n is about proportional to 1 / (n + 1)."""
    return ((values + 1.0) ** random.random(rows)).astype(np.int64) - 1


def scattered(numbers: Integers) -> Integers:
    """A distinct number of 62 bits for each, in no order."""
    return (numbers * 0x1E3779B97F4A7C15 + 0x2545F4914F6CDD1D) & ((1 << 62) - 1)


def with_nulls(random: np.random.Generator, values: object, share: float) -> pa.Array:
    array = pa.array(values)
    return pc.if_else(random.random(len(array)) < share, None, array)


def joined(*parts: object) -> pa.Array:
    """The parts of each row end to end: strings, or columns of any type."""
    texts = (part if isinstance(part, str) else pa.array(part).cast(pa.string()) for part in parts)
    return pc.binary_join_element_wise(*texts, "")


def vocabulary(random: np.random.Generator, words: int) -> pa.Array:
    """Pronounceable words of two to four syllables, a few of them not ASCII."""
    syllables = [onset + vowel for onset in "bdfgklmnprstvz" for vowel in ("a", "e", "i", "o", "u", "ar", "en")]
    syllables += ["ré", "kö"]
    return pa.array("".join(random.choice(syllables, random.integers(2, 5))) for _ in range(words))


def phrases(random: np.random.Generator, words: pa.Array, length: int, rows: int, separator: str = " ") -> pa.Array:
    return pc.binary_join_element_wise(
        *(words.take(skewed(random, len(words), rows)) for _ in range(length)), separator
    )
