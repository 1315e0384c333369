"""Stages, fingerprints, the cache, shards and workers."""
