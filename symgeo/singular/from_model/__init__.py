"""From a density to a function that has the learning coefficient of its Kullback-Leibler divergence."""
