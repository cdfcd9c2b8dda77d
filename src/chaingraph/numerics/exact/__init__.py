"""Tables with fixed margins, counted or drawn, for exact tests."""
