"""Live studies: their design, the participant's path, monitoring, erasure and results."""
