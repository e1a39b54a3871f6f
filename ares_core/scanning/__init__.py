"""What a scan found: its results, their formats, and a second look at them."""
