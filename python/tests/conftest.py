import signal
from pathlib import Path

import pytest

from zeolite_sql import Session

ROOT = Path(__file__).resolve().parents[2]

# A shell's background job ignores SIGINT, and the tests of Ctrl-C would wait for ever.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture
def session() -> Session:
    return Session(data=ROOT / "data", settings={"spark.sql.session.timeZone": "UTC", "zeolite.threads": 2})
