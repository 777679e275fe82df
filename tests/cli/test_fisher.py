import json

import pytest

from symgeo.cli.main import main


@pytest.mark.parametrize(
    ("words", "matrix"),
    [
        (["exp(-t)*t^x/x!", "--discrete"], [["1/t"]]),
        (["log(t) - t*x", "--log", "--at", "t=2"], [["1/4"]]),
        (["x^2*exp(-b*x)", "--normalise", "--support", "0,oo"], [["3/b**2"]]),
        (["[p, q, 1 - p - q]", "--at", "p=1/4,q=1/4"], [["6", "2"], ["2", "6"]]),
    ],
)
def test_json(words, matrix, capsys):
    assert main(["fisher", *words, "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["fisher"] == matrix


def test_latex(capsys):
    assert main(["fisher", "lambda*exp(-lambda*x)", "--latex"]) == 0
    assert r"\frac{1}{\lambda^{2}}" in capsys.readouterr().out


def test_the_inferred_reading_is_shown(capsys):
    assert main(["fisher", "a*x^(a - 1)"]) == 0
    output = capsys.readouterr().out
    assert "x in (0, 1)" in output
    assert "a in (0, oo)" in output


def test_a_mass_other_than_one(capsys):
    assert main(["fisher", "x^2*exp(-b*x)"]) == 1
    assert "2/b**3" in capsys.readouterr().err


def test_a_regression_with_an_array_of_parameters(capsys):
    density = "exp(-(y - a[0]*t^a[1])^2/2)/sqrt(2*pi)"
    assert main(["fisher", density, "--x", "y", "--covariates", "t", "--at", "a=[1, 2]", "--json"]) == 0
    result = json.loads(capsys.readouterr().out)
    assert (result["fisher"][0][0], result["covariates"]) == ("t**4", ["t"])
