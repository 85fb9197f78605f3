"""The report's views, served live over history."""
