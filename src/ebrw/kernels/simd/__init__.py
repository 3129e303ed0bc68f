"""What every kernel is built from: compiler options, vectors, their maths and their random numbers."""
