"""The service's configuration, in the Collector's format."""
