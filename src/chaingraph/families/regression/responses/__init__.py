"""The kinds of response, a file each, with their likelihoods and ways of reading coefficients."""
