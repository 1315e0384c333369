"""The stage cache: fingerprints, shards, atomic writes and where shards run."""
