"""The families of models, the protocols that they share, and the inference written over those."""
