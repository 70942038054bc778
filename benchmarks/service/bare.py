"""The least that PostgreSQL must do: one table, one index, and no HTTP."""

import numpy as np
import psycopg

from benchmarks.service import workload

COPY = "COPY result FROM STDIN (FORMAT BINARY)"


def binary_rows(run_id: int, series_ids: np.ndarray, samples: np.ndarray) -> bytes:
    """Run, value, series and samples in COPY's binary format, for filling a table quickly."""
    layout = [("count", ">i2"), ("a", ">i4"), ("run", ">i8"), ("b", ">i4"), ("value", ">f8")]
    layout += [("c", ">i4"), ("series", ">i4"), ("d", ">i4"), ("samples", "<f8", samples.shape[1])]
    rows = np.empty(len(samples), layout)
    rows["count"], rows["a"], rows["b"], rows["c"], rows["d"] = 4, 8, 8, 4, 8 * samples.shape[1]
    rows["run"], rows["series"], rows["samples"] = run_id, series_ids, samples
    rows["value"] = np.median(samples, axis=1)
    return rows.tobytes()


def copy_binary(cursor, statement: str, blocks) -> None:
    with cursor.copy(statement) as copy:
        copy.write(b"PGCOPY\n\xff\r\n\0" + bytes(8))
        for block in blocks:
            copy.write(block)
        copy.write(b"\xff\xff")


def database_bytes(url: str) -> int:
    """Every table, with its indexes and whatever dead rows it holds."""
    with psycopg.connect(url) as connection:
        query = "SELECT sum(pg_total_relation_size(relid)) FROM pg_stat_user_tables"
        return int(connection.execute(query).fetchone()[0])


class Bare:
    def __init__(self, url: str) -> None:
        self.url, self.connection = url, psycopg.connect(url, autocommit=True)

    def fill(self) -> None:
        self.connection.execute(
            "CREATE TABLE result (run bigint, value float8, series int, samples bytea,"
            " PRIMARY KEY (series, run) INCLUDE (value))"
        )
        series = np.arange(workload.SERIES)
        blocks = (binary_rows(n, series, workload.samples(0, n)) for n in range(workload.RUNS))
        copy_binary(self.connection.cursor(), COPY, blocks)

    def prepare(self, number: int):
        samples = workload.samples(0, number)
        values = np.median(samples, axis=1).tolist()
        rows = [(number, values[index], index, row.tobytes()) for index, row in enumerate(samples)]

        def store() -> None:
            with self.connection.cursor().copy(COPY) as copy:
                copy.set_types(["int8", "float8", "int4", "bytea"])
                for row in rows:
                    copy.write_row(row)

        return store

    def history(self, index: int) -> None:
        query = "SELECT run, value FROM result WHERE series = %s ORDER BY run"
        assert len(self.connection.execute(query, [index]).fetchall()) >= workload.RUNS

    def compare(self, number: int) -> None:
        query = (
            "SELECT series, a.value, b.value FROM generate_series(0, %s) series"
            " JOIN result a USING (series) JOIN result b USING (series)"
            " WHERE a.run = %s AND b.run = %s"
        )
        rows = self.connection.execute(query, [workload.SERIES, number - 1, number]).fetchall()
        assert len(rows) == workload.SERIES
