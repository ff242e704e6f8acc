from pathlib import Path

import pytest

from zeolite_sql import Session

ROOT = Path(__file__).resolve().parents[2]


@pytest.fixture
def session() -> Session:
    return Session(data=ROOT / "data", settings={"spark.sql.session.timeZone": "UTC", "zeolite.threads": 2})
