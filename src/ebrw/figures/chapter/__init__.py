"""The figures of Nosofsky and Palmeri's chapter, a module per study.

Each has its default model and design, `compute`, which takes them and returns a table, `draw`, which turns that table
into plates and computes nothing, and `plates`, which does all three. The scripts in sims/ call the same two functions.
"""
