"""Time shrinkwise beside the fastest peer, or the bare formula, in one run."""
