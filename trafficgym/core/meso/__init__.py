"""The mesoscopic model: lanes outside the detailed area, as queues."""
