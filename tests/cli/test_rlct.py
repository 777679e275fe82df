import json

import pytest

from symgeo.cli.main import main
from symgeo.singular.coefficient.search.branching import Search

CUSP = "(x^2 - y^3)^2"


def answer(capsys, *arguments):
    assert main(["rlct", *arguments, "--json"]) == 0
    return json.loads(capsys.readouterr().out)


@pytest.mark.parametrize(
    ("arguments", "value"),
    [
        ([CUSP], "5/12"),
        (["[x - 1, y^2]", "--at", "x=1,y=0"], "3/4"),
        (["[x - 1, y^2]", "--variables", "y,x", "--at", "0,1"], "3/4"),
        (["(x^2 - 2)^4", "--at", "global"], "1/4"),
        (["x^2*y^4", "--constraint", "x >= 0", "--constraint", "y >= x"], "1/3"),
        (["x^2*y^4", "--prior", "y^2"], "1/2"),
        (["exp(-(x - a*b)^2/2)/sqrt(2*pi)", "--density", "--at", "a=0,b=0"], "1/2"),
    ],
)
def test_values(capsys, arguments, value):
    assert answer(capsys, *arguments)["value"] == value


def test_a_saved_certificate_verifies(capsys, tmp_path):
    path = str(tmp_path / "proof.json")
    assert answer(capsys, CUSP, "--certificate", path) == answer(capsys, path, "--verify")


def test_explanations_in_each_format(capsys):
    assert "Blow up" in answer(capsys, CUSP, "--explain")["explanation"]
    assert main(["rlct", CUSP, "--explain", "--latex"]) == 0
    assert capsys.readouterr().out.startswith(r"\begin{array}")


def test_ctrl_c_prints_the_bounds_so_far(capsys, monkeypatch):
    def interrupt(*arguments):
        raise KeyboardInterrupt

    monkeypatch.setattr(Search, "deepen", interrupt)
    assert main(["rlct", CUSP]) == 130
    assert "(1/4, 5/12)" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["x^2 - y^2"], "negative"),
        (["x^2", "--support", "0,oo"], "add --density"),
        (["exp(-x*a)*a", "--density"], "true parameter"),
        (["missing.json", "--verify"], "Cannot read the certificate"),
        (["x^2", "--certificate", "no/such/folder/proof.json"], "no folder"),
    ],
)
def test_errors_are_short(capsys, arguments, message):
    assert main(["rlct", *arguments]) == 1
    assert message in capsys.readouterr().err
