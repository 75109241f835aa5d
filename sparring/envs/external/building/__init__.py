"""Builds an outside environment from its name, its class or an object."""
