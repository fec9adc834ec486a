"""Outputs whose picture is the source's own, with nothing decoded or encoded again."""
