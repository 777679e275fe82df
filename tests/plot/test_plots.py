import sys

import matplotlib.pyplot as plt
import numpy as np
import pytest
from matplotlib.figure import Figure
from scipy import stats

import symgeo
from symgeo import SymgeoError, plot

CAUCHY = "1/(pi*(1 + (x - mu)^2))"
NORMAL = "exp(-(x - mu)^2/(2*s^2))/(s*sqrt(2*pi))"


@pytest.fixture
def ax():
    axes = Figure().add_subplot()
    yield axes
    axes.figure.draw_without_rendering()


@pytest.fixture(scope="module")
def estimator():
    run = symgeo.OnlineEstimator(CAUCHY, method="ancillary", warmup=5, record=True)
    run.update_many(np.random.default_rng(1).standard_cauchy(500))
    return run


def test_path_ends_at_the_estimate_inside_its_band(estimator, ax):
    assert plot.path(estimator, truth={"mu": 0}, ax=ax) is ax
    assert ax.lines[0].get_xydata()[-1].tolist() == [500, estimator.estimate["mu"]]
    band = ax.collections[0].get_paths()[-1].vertices
    at_end = band[band[:, 0] == 500, 1]
    assert (at_end.min(), at_end.max()) == pytest.approx(estimator.confidence_interval()["mu"])


def test_auxiliary_density_is_drawn_against_the_truth(estimator, ax):
    plot.auxiliary_density(estimator, {"mu": 1}, interval=(-4, 4), ax=ax)
    (x, auxiliary), (_, truth) = (line.get_data() for line in ax.lines)
    assert truth == pytest.approx(stats.cauchy.pdf(x, 1))
    assert auxiliary == pytest.approx(estimator.auxiliary_density(x))


def test_information_loss_has_the_slope_of_the_torsion(estimator, ax):
    plot.information_loss([estimator, estimator], ax=ax)
    (n, loss), (_, prediction) = (line.get_data() for line in ax.lines)
    assert loss[-1] == pytest.approx(500 - estimator.effective_n)
    assert np.polyfit(np.log(n), prediction, 1)[0] == pytest.approx(20 / 7)


def test_fisher_ellipses_have_the_axes_of_the_metric(ax):
    plot.fisher_ellipses(symgeo.Model(NORMAL), [{"mu": 1, "s": 2}], radius=0.5, ax=ax)
    offsets = ax.patches[0].get_xy() - [1, 2]
    assert offsets**2 @ [1 / 4, 2 / 4] == pytest.approx(0.25)


def test_geodesics_of_the_normal_family_are_half_ellipses(ax):
    plot.geodesics(symgeo.Model(NORMAL), (-1, 1), [(1, 1)], ax=ax)
    assert ax.lines[0].get_xydata() ** 2 @ [1, 2] == pytest.approx(3, rel=1e-5)


def test_newton_polygon_marks_the_diagonal(ax):
    plot.newton_polygon("x^8 + x^4*y^2 + x^2*y^4 + x^3*y^3 + x^4*y^4 + y^10", ax=ax)
    outline, _, diagonal = (line.get_xydata().tolist() for line in ax.lines)
    assert outline[1:-1] == [[0, 10], [2, 4], [4, 2], [8, 0]]
    assert diagonal[-1] == [3, 3]


def test_resolution_tree_shows_the_value_and_keeps_to_its_limit(ax):
    plot.resolution_tree(symgeo.learning_coefficient("(a*b + c*d)^2 + (a*b^3 + c*d^3)^2"), max_steps=2, ax=ax)
    assert len(ax.texts) <= 2
    assert "λ = 2/3, m = 1" in ax.texts[0].get_text()


def test_plots_make_their_own_figure():
    plt.switch_backend("agg")
    plt.close("all")  # the examples in docstrings leave theirs open
    try:
        before, after = plot.before_and_after("x^2 + y^2", symgeo.standard_form("x^2 + y^2").charts[0])
        assert (before.get_xlabel(), after.get_xlabel()) == ("x", "u1")
        for axes in (before, plot.blow_up(), plot.newton_polygon("x^2*y^2")):
            axes.figure.draw_without_rendering()
        assert len(plt.get_fignums()) == 3
    finally:
        plt.close("all")


def test_a_name_is_not_read_as_mathematics(ax):
    plot.newton_polygon(r"a$\bad$^2 + y^2", [r"a$\bad$", "y"], ax=ax)
    assert ax.get_xlabel() == r"power of a$\bad$"


@pytest.mark.parametrize(
    ("draw", "cause"),
    [
        (lambda ax: plot.path("text", ax=ax), "OnlineEstimator"),
        (lambda ax: plot.path(symgeo.OnlineEstimator(CAUCHY), ax=ax), "record=True"),
        (lambda ax: plot.path(symgeo.OnlineEstimator(CAUCHY, record=True), ax=ax), "no data"),
        (lambda ax: plot.blow_up(ax=ax), "3d"),
        (lambda ax: plot.newton_polygon("x^2", ax=ax), "two variables"),
        (lambda ax: plot.newton_polygon("1 + x*y", ax=ax), "vanish"),
        (lambda ax: plot.newton_polygon("x*y", ax="left"), "Axes"),
        (lambda ax: plot.before_and_after("x*y", symgeo.blow_up("x, y")[0], ax=ax), "pair"),
        (lambda ax: plot.fisher_ellipses(symgeo.Model(CAUCHY), [(0, 1)], ax=ax), "two parameters"),
        (lambda ax: plot.fisher_ellipses(symgeo.Model(NORMAL), [(0, -1)], ax=ax), "domain"),
    ],
)
def test_refusals(draw, cause, ax):
    with pytest.raises(SymgeoError, match=cause):
        draw(ax)


def test_a_missing_extra_gives_the_install_command(monkeypatch):
    monkeypatch.setitem(sys.modules, "matplotlib.pyplot", None)
    with pytest.raises(SymgeoError, match=r'pip install "\.\[plot\]"'):
        plot.blow_up()
