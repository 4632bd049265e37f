"""Writing windows to the state topic in transactions, and reading them back."""
