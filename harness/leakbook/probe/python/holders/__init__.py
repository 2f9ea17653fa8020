"""Follows the containers that a snapshot showed to grow: their lengths, and the lines that store."""
