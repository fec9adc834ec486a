"""Correcting a camera or a stream as it arrives, for a preview page and any number of sinks."""
