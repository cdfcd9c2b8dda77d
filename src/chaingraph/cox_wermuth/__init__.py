"""What Cox and Wermuth (1992) do beyond the main path: binary models, and families compared."""
