"""Families of densities: their supports, domains and expectations."""
