"""The worker: a Faust app that keeps the windows and publishes their snapshots."""
