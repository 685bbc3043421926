"""Seeded maths and logic questions, whose keys are computed."""
