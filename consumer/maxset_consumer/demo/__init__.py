"""The demo: generated shoppers, an embedded broker, the real worker and a live table."""
