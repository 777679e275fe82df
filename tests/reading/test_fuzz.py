"""Whatever is typed, the only outcomes are an expression or a SymgeoError."""

import random

import pytest
import sympy as sp

from symgeo import SymgeoError
from symgeo.reading.expressions import read_conditions, read_expression, read_matrix
from symgeo.reading.vocabulary import FUNCTIONS

LEAVES = ["x", "y", "e", "pi", "oo", "0", "1", "-1", "2", "1/2", "0.5", "999", "1e300", "μ", "True", "x>0", "(x,0,1)"]
NOISE = [*"+-*/^()[]{},|!<>=&~√²⁻⁽ ._'\\\x00é٣", "**", "np.", "and", "or", "lambda", "1e"]


def formula(choices, depth):
    if depth == 0 or choices.random() < 0.2:
        return choices.choice(LEAVES)
    parts = [formula(choices, depth - 1) for _ in range(choices.choice([1, 1, 2, 2, 3]))]
    if choices.random() < 0.5:
        return f"{choices.choice(sorted(FUNCTIONS))}({', '.join(parts)})"
    return "(" + choices.choice(["+", "-", "*", "/", "^", " ", ",", "<", "&"]).join(parts) + ")"


def damaged(choices, text):
    for _ in range(choices.choice([0, 0, 1, 3])):
        cut = choices.randrange(len(text) + 1)
        text = text[:cut] + choices.choice(NOISE) + text[cut + choices.randrange(2) :]
    return text


@pytest.mark.parametrize("reader", [read_expression, read_conditions, read_matrix])
def test_random_text_gives_a_result_or_a_refusal(reader):
    choices = random.Random(reader.__name__)
    refused = 0
    for _ in range(1500):
        try:
            result = reader(damaged(choices, formula(choices, 3)))
        except SymgeoError:
            refused += 1
        else:
            assert isinstance(result, sp.Expr | sp.Matrix | list)
    assert refused > 0


def test_printed_expressions_read_back():
    choices = random.Random(0)
    x, y = sp.symbols("x y")
    operations = [sp.Add, sp.Mul, sp.Pow, lambda a, b: a / b, lambda a, b: sp.exp(-a) - sp.log(b)]
    for _ in range(200):
        parts = [x, y, x + 2, sp.pi, sp.Rational(3, 7) * y]
        for _ in range(3):
            parts.append(choices.choice(operations)(*choices.sample(parts, 2)))
        point = {x: 0.3, y: 0.7}
        assert complex(read_expression(str(parts[-1])).subs(point)) == pytest.approx(complex(parts[-1].subs(point)))
