"""What docs/architecture.md asks of someone who adds a signal."""

import re

import pytest

from adheed import wire
from adheed.analytics.selection import SIGNALS
from adheed.signals import labels, registry
from adheed.v1 import verdict_pb2
from adheed.verdicts.marks import Mark
from tests.support.tools import ROOT

CLASSIFIERS = [classifier for signal in registry.SIGNALS for classifier in signal.classifiers]


@pytest.mark.parametrize("classifier", CLASSIFIERS, ids=lambda one: one.name)
def test_every_classifier_is_fitted_and_can_be_labelled(classifier, profile):
    assert classifier.name in profile.models.linear, "run `make fit`"
    assert classifier.positive | classifier.negative <= labels.BEHAVIOURS


def test_every_reason_is_on_the_wire():
    assert all(wire.to_wire(verdict_pb2.Reason, mark) for mark in Mark if mark.fired)


def test_the_dashboard_offers_every_signal():
    offered = re.search(r"SIGNALS = (.*);", (ROOT / "services/adheed/web/dashboard/dashboard.js").read_text())[1]
    assert tuple(re.findall(r"\w+", offered)) == SIGNALS
