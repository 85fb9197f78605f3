"""Measures a judge against the labels of people: draws a sample, reads its sheet back, and compares."""
