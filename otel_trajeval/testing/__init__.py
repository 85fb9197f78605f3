"""What the pytest fixture is made of."""
