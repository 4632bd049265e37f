"""What the worker does with the records of one partition."""
