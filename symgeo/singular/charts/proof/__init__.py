"""The steps that make K monomial, their replay, and the tiles on which they hold."""
