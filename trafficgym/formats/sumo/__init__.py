"""Readers for SUMO's configs, nets and demand."""
