"""Seeded random K of several kinds, as keyword arguments of `standard_form` and `learning_coefficient`."""

import random

import sympy as sp

x, y, z, w = VARIABLES = sp.symbols("x y z w")


def _coefficient(draw):
    return draw.choice([-3, -2, -1, -1, 1, 1, 2, 3])


def _monomial(draw, variables, degree):
    return sp.Mul(*draw.choices(variables, k=draw.randint(min(2, degree), degree)))


def _sparse(draw, variables, terms, degree):
    return sp.Add(*(_coefficient(draw) * _monomial(draw, variables, degree) for _ in range(terms))) or variables[0]


def _branch(draw):
    """A plane curve that often has irrational tangents, or a second Puiseux pair."""
    first = y ** draw.randint(1, 3) + _coefficient(draw) * x ** draw.randint(1, 4)
    return first ** draw.randint(1, 2) + _coefficient(draw) * x ** draw.randint(3, 7) * y ** draw.randint(0, 2)


def disguised(draw, function, variables):
    """Apply shears, one of them quadratic, and expand."""
    for power in (1, 1, 2):
        a, b = draw.sample(variables, 2)
        function = function.xreplace({a: a + draw.choice([-1, 1, 2]) * b**power})
    return sp.expand(function)


def monomial_ideal(draw):
    return {"K": sum(_monomial(draw, (x, y, z), 6) ** 2 for _ in range(draw.randint(2, 4)))}


def curve(draw):
    return {"K": sp.Mul(*(_branch(draw) ** 2 for _ in range(draw.randint(1, 2))))}


def expanded_plane_ideal(draw):
    return {"K": sp.expand(_branch(draw) ** 2 + _sparse(draw, (x, y), 2, 7) ** 2)}


def surface(draw):
    return {"K": _sparse(draw, (x, y, z), 3, 5) ** 2}


def space_ideal(draw):
    variables = VARIABLES[: draw.randint(3, 4)]
    return {"K": sum(_sparse(draw, variables, draw.randint(1, 2), 4) ** 2 for _ in range(draw.randint(2, 3)))}


def arrangement(draw):
    planes = [sum(draw.randint(-1, 1) * v for v in (x, y, z)) or x for _ in range(draw.randint(3, 5))]
    return {"K": sp.Mul(*(plane ** draw.choice([2, 2, 4]) for plane in planes))}


def with_prior(draw):
    prior = sp.Abs(draw.choice([x, x - y, y - x**2])) ** draw.choice([sp.S.Half, 1, 2]) * draw.choice([1, x**2 + y**2])
    return {"K": _branch(draw) ** 2 + draw.choice([0, x**8]), "prior": prior}


def with_constraints(draw):
    edges = draw.sample([x >= 0, y >= x, y >= x**2, x**2 >= y**3, y <= 3 * x], 2)
    return {"K": _sparse(draw, (x, y), 2, 5) ** 2 + draw.choice([0, y**6]), "constraints": edges}


def analytic(draw):
    bend = draw.choice([sp.sin, sp.tanh, lambda t: sp.exp(t) - 1, lambda t: sp.log(1 + t)])
    first = y ** draw.randint(1, 2) - bend(x ** draw.randint(1, 2))
    return {"K": first**2 + bend(_monomial(draw, (x, y), 3)) ** draw.choice([2, 4])}


def global_curve(draw):
    shift = {x: x - draw.randint(0, 1)}
    return {"K": (_sparse(draw, (x, y), 3, 4).xreplace(shift)) ** 2, "at": "global"}


def quadric_cones(draw):
    cones = [
        x**2 + _coefficient(draw) * y**2 + _coefficient(draw) * z**2 + draw.randint(0, 1) * x * y for _ in range(2)
    ]
    return {"K": draw.choice([sp.Add, sp.Mul])(*(cone**2 for cone in cones))}


def other_coordinates(draw):
    function = draw.choice([monomial_ideal, space_ideal, arrangement])(draw)["K"]
    return {"K": disguised(draw, function, [x, y, z])}


KINDS = [
    monomial_ideal,
    curve,
    expanded_plane_ideal,
    surface,
    space_ideal,
    arrangement,
    with_prior,
    with_constraints,
    analytic,
    global_curve,
    quadric_cones,
    other_coordinates,
]


def sample(kind, seed):
    problem = kind(random.Random(f"{kind.__name__} {seed}"))
    return {"variables": sorted({x, y, *problem["K"].free_symbols}, key=str), **problem}
