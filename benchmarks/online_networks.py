"""One pass over the data of a tanh teacher network, against the batch fit.

The loss is the log-likelihood given up to the batch fit, over m/2, which is what the batch fit gains over the truth.
The rows arrive in blocks from a generator, and the start is the teacher plus noise. The batch fit shares no code with
symgeo. With a logistic output the estimator keeps most of these rows as they are, before it begins to summarise.
"""

import time
import tracemalloc
import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from harness import arguments, print_table, seconds
from scipy import optimize, special, stats

import symgeo

NOISE, FREEDOM, BLOCK = 0.1, 4, 10_000
LAWS = {
    "Gaussian": "exp(-(y - F)^2/(2*s^2))/(s*sqrt(2*pi))",
    "Student": "3/(8*s)*(1 + (y - F)^2/(4*s^2))^(-5/2)",
    "logistic": "exp(y*F)/(1 + exp(F))",
}


@dataclass(frozen=True)
class Problem:
    law: str
    inputs: int
    units: int

    @cached_property
    def teacher(self) -> np.ndarray:
        g, d, h = np.random.default_rng(0), self.inputs, self.units
        outer = g.choice([-1, 1], h) * g.uniform(0.7, 1.5, h) * (2 if self.law == "logistic" else 1)
        return np.r_[g.normal(size=h * d) * 1.5 / d**0.5, g.normal(size=h) / 2, outer, 0.2]

    @cached_property
    def start(self) -> np.ndarray:
        return self.teacher + 0.1 * np.random.default_rng(1).normal(size=len(self.teacher))

    def named(self, w: np.ndarray) -> dict[str, np.ndarray]:
        inner, b, a, (c,) = np.split(w, self.units * np.cumsum([self.inputs, 1, 1]))
        return {"W": inner.reshape(self.units, self.inputs), "b": b, "a": a, "c": c}

    def forward(self, w: np.ndarray, t: np.ndarray) -> np.ndarray:
        inner, b, a, c = self.named(w).values()
        return np.tanh(t @ inner.T + b) @ a + c

    def jacobian(self, w: np.ndarray, t: np.ndarray) -> np.ndarray:
        inner, b, a, _ = self.named(w).values()
        hidden = np.tanh(t @ inner.T + b)
        slopes = a * (1 - hidden**2)
        return np.c_[(slopes[:, :, None] * t[:, None, :]).reshape(len(t), -1), slopes, hidden, np.ones(len(t))]

    def blocks(self, n: int) -> Iterator[np.ndarray]:
        g = np.random.default_rng(2)
        for _ in range(n // BLOCK):
            t = g.normal(size=(BLOCK, self.inputs))
            f = self.forward(self.teacher, t)
            noise = g.normal(size=BLOCK) if self.law == "Gaussian" else g.standard_t(FREEDOM, BLOCK)
            yield np.c_[g.random(BLOCK) < special.expit(f) if self.law == "logistic" else f + NOISE * noise, t]

    def one_pass(
        self, blocks: Iterator[np.ndarray] | list[np.ndarray], *, guided: bool = True
    ) -> tuple[np.ndarray, float]:
        """From typed text to the weights and the scale."""
        network = f"(c + Sum(a[j]*tanh(b[j] + Sum(W[j, i]*t[i], (i, 0, {self.inputs - 1}))), (j, 0, {self.units - 1})))"
        options = {"support": (0, 1), "discrete": True} if self.law == "logistic" else {}
        model = symgeo.Model(LAWS[self.law].replace("F", network), x="y", covariates=["t"], **options)
        estimator = symgeo.OnlineEstimator(model, initial=self.named(self.start) if guided else None)
        for block in blocks:
            estimator.update_many(block)
        found = estimator.estimate
        return np.r_[found["W"].ravel(), found["b"], found["a"], found["c"]], found.get("s", 1.0)

    def log_likelihood(self, w: np.ndarray, s: float, data: np.ndarray) -> float:
        y, f = data[:, 0], self.forward(w, data[:, 1:])
        if self.law == "logistic":
            return float((y * f - np.logaddexp(0, f)).sum())
        return float((stats.norm(0, s) if self.law == "Gaussian" else stats.t(FREEDOM, 0, s)).logpdf(y - f).sum())

    def loss(self, w: np.ndarray, s: float, data: np.ndarray) -> float:
        """Climb from the estimate to the batch fit by Fisher scoring, halving any step that does not gain."""
        reached = best = self.log_likelihood(w, s, data)
        for _ in range(30):
            gradient, information, squares = np.zeros(len(w)), np.zeros((len(w), len(w))), 0.0
            for block in np.array_split(data, len(data) // 4096):
                y, f, lines = block[:, 0], self.forward(w, block[:, 1:]), self.jacobian(w, block[:, 1:])
                if self.law == "logistic":
                    score, weight = y - special.expit(f), special.expit(f) * special.expit(-f)
                elif self.law == "Student":
                    score = (FREEDOM + 1) * (y - f) / (FREEDOM * s * s + (y - f) ** 2)
                    weight = np.full(len(y), (FREEDOM + 1) / (FREEDOM + 3) / s**2)
                else:
                    score, weight = (y - f) / s**2, np.full(len(y), s**-2)
                scaled = lines * np.sqrt(weight)[:, None]
                gradient, information = gradient + score @ lines, information + scaled.T @ scaled
                squares += score @ (y - f)
            step, s = np.linalg.solve(information, gradient), s * np.sqrt(abs(squares) / len(data))
            value, length = max((self.log_likelihood(w + k * step, s, data), k) for k in (1, 0.5, 0.1, 0))
            w, gain, best = w + length * step, value - best, max(value, best)
            if gain < 2e-4 * len(w):
                break
        return (best - reached) / (len(w) / 2)


def losses(shapes: list[tuple[int, int]], n: int) -> Iterator[list[object]]:
    for shape in shapes:
        for law in LAWS:
            problem = Problem(law, *shape)
            blocks, begun = list(problem.blocks(n)), time.perf_counter()
            w, s = problem.one_pass(blocks)
            spent = time.perf_counter() - begun
            yield [len(w), law, problem.loss(w, s, np.vstack(blocks)), "at most 0.05", spent]


def costs(problem: Problem, n: int) -> Iterator[list[object]]:
    data = np.vstack(list(problem.blocks(n)))
    y, t = data[:, 0], data[:, 1:]
    works = {
        "`least_squares`, with its Jacobian": lambda: optimize.least_squares(
            lambda w: problem.forward(w, t) - y, problem.start, lambda w: problem.jacobian(w, t)
        ),
        "symgeo, from text": lambda: problem.one_pass(problem.blocks(n)),
        "symgeo, ten times the rows": lambda: problem.one_pass(problem.blocks(10 * n)),
    }
    for name, work in works.items():
        spent = seconds(work)
        tracemalloc.start()
        work()
        yield [name, spent, tracemalloc.get_traced_memory()[1] / 1e6]
        tracemalloc.stop()


def unguided(problem: Problem, n: int) -> Iterator[list[object]]:
    from sklearn.neural_network import MLPRegressor

    data, t = np.vstack(list(problem.blocks(n))), np.random.default_rng(3).normal(size=(20_000, problem.inputs))
    rival = MLPRegressor(hidden_layer_sizes=(problem.units,), activation="tanh", random_state=0)
    for name, predict in {
        "symgeo": lambda: problem.forward(problem.one_pass([data], guided=False)[0], t),
        "`MLPRegressor`": lambda: rival.fit(data[:, 1:], data[:, 0]).predict(t),
    }.items():
        begun = time.perf_counter()
        error = np.mean((predict() - problem.forward(problem.teacher, t)) ** 2) / NOISE**2
        yield [name, float(error), time.perf_counter() - begun]


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--table", choices=["loss", "cost", "unguided"], help="only this one")
    options = parser.parse_args()
    shapes, n = ([(5, 4)], 20_000) if options.quick else ([(5, 4), (10, 8), (18, 15)], 300_000)
    middle = Problem("Gaussian", *shapes[len(shapes) // 2])
    warnings.simplefilter("ignore", symgeo.SymgeoWarning)
    for name, header, rows in (
        ("cost", [f"{len(middle.teacher)} weights, {n:,} rows", "Seconds", "Peak memory, MB"], costs(middle, n)),
        ("loss", ["Weights", "Output", "Loss over m/2", "Goal", "Seconds"], losses(shapes, n)),
        (
            "unguided",
            ["With no start", "Squared error of prediction, over the noise's", "Seconds"],
            unguided(middle, n),
        ),
    ):
        if options.table in (None, name):
            print_table(header, rows)


if __name__ == "__main__":
    main()
