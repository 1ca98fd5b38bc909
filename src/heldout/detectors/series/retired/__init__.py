"""The default of release 0.3.0. Saved detectors and monitors go on with it, so its scores must not change."""
