"""Checks the log of the generated queries against DuckDB: python against_duckdb.py LOG."""

import sys
from collections.abc import Iterator
from pathlib import Path

import duckdb

SPELLINGS = {"None": "NULL", "nan": "NaN", "-inf": "-Infinity"}


def records(log: Path) -> Iterator[tuple[str, str, list[str]]]:
    """Yields each query after the statements that make its tables, with Zeolite's rows."""
    for section in ("\n" + log.read_text()).split("\nsetup\t")[1:]:
        setup, *queries = section.rstrip("\n").split("\nquery\t")
        for query in queries:
            sql, *rows = query.split("\nrow\t")
            yield setup, sql, rows


def main(log: Path) -> int:
    agreed = refused = differed = 0
    connection, current = duckdb.connect(), ""
    for setup, sql, rows in records(log):
        if setup != current:
            connection, current = duckdb.connect(config={"autoinstall_known_extensions": False, "threads": 1}), setup
            connection.execute(setup)
        try:
            result = connection.execute(sql).fetchall()
        except duckdb.Error:
            refused += 1
            current = ""
            continue
        expected = ["\t".join(SPELLINGS.get(str(value), str(value)) for value in row) for row in result]
        if sorted(expected) == sorted(rows):
            agreed += 1
        else:
            differed += 1
            print(f"{setup};\n{sql};\nDuckDB:  {sorted(expected)[:20]}\nZeolite: {sorted(rows)[:20]}\n")
    print(f"{agreed} agree, {differed} differ, {refused} refused by DuckDB")
    return int(differed > 0)


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1])))
