"""Sensors that are imperfect, or that tell more than lane totals. Their kernels are compiled only
for environments that ask for them."""
