"""Each engine as a pair of functions: from a Polars table to a lazy one in some pieces, and back."""

import os
import shutil
import sys
from collections.abc import Callable
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import polars as pl
import pytest


@dataclass
class Engine:
    name: str
    lazy: Callable
    collect: Callable


def needs(module, extra):
    return pytest.importorskip(module, reason=f"needs the extra shrinkwise[{extra}]")


def cut(table, pieces):
    """Pieces of unequal length, with an empty one first."""
    ends = (np.linspace(0, 1, pieces + 1) ** 2 * len(table)).astype(int)
    return [table.clear(), *(table[start:end] for start, end in pairwise(ends))]


@pytest.fixture(scope="session")
def polars_engine():
    return Engine(
        "polars",
        lambda table, pieces=3: pl.concat(each.lazy() for each in cut(table, pieces)),
        pl.LazyFrame.collect,
    )


@pytest.fixture(scope="session")
def duckdb_engine():
    with needs("duckdb", "duckdb").connect() as connection:
        connection.execute("set TimeZone = 'Asia/Kolkata'")
        yield Engine(
            "duckdb",
            lambda table, pieces=3: connection.from_arrow(table.to_arrow()),
            lambda relation: relation.pl(),
        )


@pytest.fixture(scope="session")
def cluster():
    distributed = needs("distributed", "dask")
    local = distributed.LocalCluster(
        n_workers=2,
        threads_per_worker=1,
        host="127.0.0.1",
        dashboard_address=None,
        scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
        worker_dashboard_address="127.0.0.1:0",
        silence_logs=100,
    )
    with local, distributed.Client(local) as client:
        yield client


@pytest.fixture(scope="session")
def dask_engine(cluster):
    dd = needs("dask.dataframe", "dask")

    def lazy(table, pieces=3):
        whole = table.to_pandas(use_pyarrow_extension_array=True)
        ends = np.cumsum([len(each) for each in cut(table, pieces)])
        parts = [whole.iloc[start:end] for start, end in pairwise([0, *ends])]
        return dd.from_map(lambda part: part, parts, meta=parts[0])

    return Engine("dask", lazy, lambda frame: pl.from_pandas(frame.compute()))


@pytest.fixture(scope="session")
def spark(tmp_path_factory):
    sql = needs("pyspark.sql", "spark")
    if not (shutil.which("java") or os.environ.get("JAVA_HOME")):
        pytest.skip("Spark needs Java")
    settings = {
        "spark.driver.host": "127.0.0.1",
        "spark.driver.bindAddress": "127.0.0.1",
        "spark.ui.enabled": "false",
        "spark.ui.showConsoleProgress": "false",
        # These jobs end before the JVM's second compiler would pay for itself.
        "spark.driver.extraJavaOptions": "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC",
        "spark.sql.shuffle.partitions": "4",
        "spark.sql.warehouse.dir": str(tmp_path_factory.mktemp("warehouse")),
    }
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("SPARK_LOCAL_IP", "127.0.0.1")
        patch.setenv("PYSPARK_PYTHON", sys.executable)
        with sql.SparkSession.builder.master("local[2]").config(map=settings).getOrCreate() as session:
            yield session


@pytest.fixture(scope="session")
def spark_engine(spark):
    return Engine(
        "spark",
        lambda table, pieces=2: spark.createDataFrame(table.to_arrow()).repartition(pieces),
        lambda frame: pl.from_arrow(frame.toArrow()),
    )


@pytest.fixture(params=["polars", "duckdb", "dask", "spark"], scope="session")
def engine(request):
    return request.getfixturevalue(f"{request.param}_engine")
