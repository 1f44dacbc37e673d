"""People on crosswalks, and the drivers who give way to them."""
