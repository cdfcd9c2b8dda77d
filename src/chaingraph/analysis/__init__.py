"""The whole analysis of a table. It only composes what lies below."""
