"""What is on the wire: message schemas, record decoding, topic names and set-up."""
