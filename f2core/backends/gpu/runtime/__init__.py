"""The driver, and what is built directly on it: devices, streams, memory and transfers.

Nothing here knows what any kernel computes.
"""
