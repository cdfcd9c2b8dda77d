"""Products of fitted factors: margins, conditioning, draws, and the E step of EM."""
