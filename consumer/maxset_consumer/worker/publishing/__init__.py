"""Making snapshots, replies and changes from the windows."""
