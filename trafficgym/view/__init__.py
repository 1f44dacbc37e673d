"""Pictures, video and pages. All of it works with no display and no network."""
