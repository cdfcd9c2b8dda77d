"""Maximum likelihood where values are missing at random, or never observed."""
