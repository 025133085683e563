"""Building graphs of either operator set, following their data flow, and making new graphs from old."""
