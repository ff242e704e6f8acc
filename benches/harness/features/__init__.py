"""Each feature through each interface, beside the fastest peer."""
