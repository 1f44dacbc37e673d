"""What is measured: lane measures, metrics and trajectory samples."""
