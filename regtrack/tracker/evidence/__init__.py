"""Whether a build has a bug: which trials to run or reuse, and what may be claimed from them."""
