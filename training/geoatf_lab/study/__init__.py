"""The paper's comparison: its data preparation, its systems and its analyses."""
