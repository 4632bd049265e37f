"""The maxset service and its command line."""
