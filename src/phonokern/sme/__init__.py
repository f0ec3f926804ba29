"""The thesis's start-middle-end method: partition, centres, correlations, graph kernel."""
