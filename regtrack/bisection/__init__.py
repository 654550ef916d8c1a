"""Bisection with real trials.

An `Axis` is a row of things to try. A search for a signature (`bugs`) or for a metric (`metrics`)
finds the changes along one axis, and `walk` and `commits` take either on to finer axes.
"""
