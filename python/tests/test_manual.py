"""The examples in the manual give what they show."""

import doctest

import pytest
from conftest import ROOT

import zeolite_sql


def test_examples(monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.chdir(ROOT)
    for outcome in doctest.testfile("docs/python.md", module_relative=False), doctest.testmod(zeolite_sql):
        assert outcome.attempted > 0
        assert outcome.failed == 0
