"""Watanabe's singular learning theory: learning coefficients, standard forms and model selection."""
