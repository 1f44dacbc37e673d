"""The compiled simulator: an immutable model, a changing state, and one module for each layer."""
