"""The on-line algorithm of Zhu and Rohwer (1996), ``method="ancillary"``."""
