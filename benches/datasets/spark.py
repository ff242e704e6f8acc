"""Times local PySpark on the files that `cargo bench --bench datasets` generates, in each way to write the programs.

Starting the JVM is not timed. Each line ends with the summary of the answer that the Rust programs print too.
"""

import argparse
import os
import sys
import time
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from operator import add
from pathlib import Path
from typing import Any

import numpy as np
from pyspark.ml.clustering import KMeans
from pyspark.ml.feature import VectorAssembler
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as f

DIMENSIONS, CLUSTERS, ROUNDS = 8, 16, 20


def summary_of_words(counts: list[int]) -> str:
    return f"{len(counts)} words, {sum(counts)} in all"


def words_rdd(spark: SparkSession, path: str) -> str:
    def count(lines: Iterable[str]) -> Iterable[tuple[str, int]]:
        return Counter(word for line in lines for word in line.split(" ")).items()

    counts = spark.sparkContext.textFile(path).mapPartitions(count).reduceByKey(add)
    return summary_of_words(list(counts.collectAsMap().values()))


def words_frame(spark: SparkSession, path: str) -> str:
    counts = spark.read.text(path).select(f.explode(f.split("value", " ")).alias("word")).groupBy("word").count()
    return summary_of_words(counts.toArrow()["count"].to_pylist())


def read_points(spark: SparkSession, path: str) -> DataFrame:
    return spark.read.csv(path, sep=" ", schema=", ".join(f"x{axis} DOUBLE" for axis in range(DIMENSIONS)))


def kmeans_rdd(spark: SparkSession, path: str) -> str:
    def parse(lines: Iterable[str]) -> Iterator[np.ndarray]:
        yield np.loadtxt(list(lines), ndmin=2)

    blocks = spark.sparkContext.textFile(path, spark.sparkContext.defaultParallelism).mapPartitions(parse).cache()
    centroids = np.loadtxt(path, max_rows=CLUSTERS)
    for _ in range(ROUNDS):

        def sums(points: np.ndarray, centroids: np.ndarray = centroids) -> np.ndarray:
            nearest = ((centroids**2).sum(axis=1) - 2 * points @ centroids.T).argmin(axis=1)
            return np.stack([np.bincount(nearest, weights, CLUSTERS) for weights in (*points.T, None)], axis=1)

        total = blocks.map(sums).reduce(add)
        centroids = total[:, :-1] / total[:, -1:]
    return f"coordinates sum to {centroids.sum():.3f}"


def kmeans_mllib(spark: SparkSession, path: str) -> str:
    """It picks its own first centroids, so its answer differs."""
    points = read_points(spark, path)
    vectors = VectorAssembler(inputCols=points.columns, outputCol="features").transform(points).select("features")
    model = KMeans(k=CLUSTERS, maxIter=ROUNDS, tol=0, initMode="random", seed=1).fit(vectors.cache())
    return f"coordinates sum to {np.sum(model.clusterCenters()):.3f} after {model.summary.numIter} rounds"


def components_rdd(spark: SparkSession, path: str) -> str:
    def both_ways(line: str) -> list[tuple[int, int]]:
        a, b = map(int, line.split(" "))
        return [(a, b), (b, a)]

    parts = spark.sparkContext.defaultParallelism
    neighbours = spark.sparkContext.textFile(path).flatMap(both_ways).groupByKey(parts).mapValues(list).cache()
    labels = changed = neighbours.map(lambda pair: (pair[0], pair[0]), preservesPartitioning=True).cache()
    while not changed.isEmpty():
        joined = changed.join(neighbours, parts).values()
        offers = joined.flatMap(lambda pair: [(vertex, pair[0]) for vertex in pair[1]]).reduceByKey(min, parts)
        met = labels.leftOuterJoin(offers, parts).mapValues(lambda two: (two[0], two[0] if two[1] is None else two[1]))
        met.cache()
        changed = met.filter(lambda pair: pair[1][1] < pair[1][0]).mapValues(min)
        labels = met.mapValues(min)
    return f"{labels.count()} vertices, labels sum to {labels.values().sum()}"


def components_frame(spark: SparkSession, path: str) -> str:
    edges = spark.read.csv(path, sep=" ", schema="a INT, b INT")
    both = edges.selectExpr("inline(array(struct(a AS vertex, b AS other), struct(b AS vertex, a AS other)))")
    state = both.groupBy("vertex").agg(f.collect_list("other").alias("others"))
    state = state.selectExpr("vertex", "others", "vertex AS label", "true AS changed").localCheckpoint()
    while not state.where("changed").isEmpty():
        offers = state.where("changed").selectExpr("explode(others) AS vertex", "label")
        least = offers.groupBy("vertex").agg(f.min("label").alias("offer"))
        met = state.join(least.hint("shuffle_hash"), "vertex", "left")
        state = met.selectExpr("vertex", "others", "least(label, offer) AS label", "offer < label AS changed")
        state = state.localCheckpoint()
    vertices, total = state.agg(f.count("*"), f.sum("label")).collect()[0]
    return f"{vertices} vertices, labels sum to {total}"


PROGRAMS: dict[str, tuple[Callable[[SparkSession, str], str], str]] = {
    "words_rdd": (words_rdd, "words"),
    "words_frame": (words_frame, "words"),
    "kmeans_rdd": (kmeans_rdd, "points"),
    "kmeans_mllib": (kmeans_mllib, "points"),
    "components_rdd": (components_rdd, "edges"),
    "components_frame": (components_frame, "edges"),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("programs", nargs="*", default=list(PROGRAMS), help=", ".join(PROGRAMS))
    parser.add_argument("--scale", default="1")
    parser.add_argument("--data", type=Path, default=Path("target/bench-datasets"))
    arguments = parser.parse_args()
    os.environ |= {"SPARK_LOCAL_IP": "127.0.0.1", "PYSPARK_PYTHON": sys.executable}
    settings: dict[str, Any] = {
        "spark.driver.memory": "8g",
        "spark.sql.shuffle.partitions": os.cpu_count(),
        # It would hide from later rounds how a checkpoint is partitioned.
        "spark.sql.adaptive.enabled": "false",
        "spark.ui.enabled": "false",
        "spark.ui.showConsoleProgress": "false",
    }
    spark = SparkSession.builder.master("local[*]").config(map=settings).getOrCreate()
    spark.sparkContext.setLogLevel("ERROR")
    # The first jobs load classes and start Python's workers.
    spark.range(1000).groupBy(f.col("id") % 7).count().rdd.map(len).sum()
    for name in arguments.programs:
        program, data = PROGRAMS[name]
        start = time.perf_counter()
        answer = program(spark, str(arguments.data / f"{data}-{arguments.scale}.txt"))
        print(f"{name:<24}{time.perf_counter() - start:>8.3f} s   {answer}", flush=True)
    spark.stop()


if __name__ == "__main__":
    main()
