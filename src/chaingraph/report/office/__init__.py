"""Tables as files for a word processor or a spreadsheet."""
