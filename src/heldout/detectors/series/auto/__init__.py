"""The default detector for time series, in parts."""
