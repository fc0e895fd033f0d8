"""Lazy tables: one module for each engine, imported when its kind of table first turns up."""
