"""From a location to bytes, and from bytes to conversations or utterances."""
