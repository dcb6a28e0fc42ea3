"""How each named method chooses its cuts."""
