"""The public TrajAir benchmark: light aircraft in the circuit of one non-towered airfield."""
