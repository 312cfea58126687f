from argparse import Namespace
from xml.etree import ElementTree

import pytest

from emotion.cli import compare
from emotion.spreadsheet import read_csv


@pytest.fixture
def compared(tmp_path, capsys):
    """Compares the runs under `tmp_path`, and gives the CSV's rows, the terminal's text and the chart's."""

    def outputs(reference=None):
        compare.run(Namespace(folder=tmp_path, reference=reference))
        chart = " ".join(ElementTree.parse(tmp_path / "comparison.svg").getroot().itertext())
        return read_csv(tmp_path / "comparison.csv"), capsys.readouterr().out, chart

    return outputs
