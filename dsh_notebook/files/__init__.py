"""A user's file as the rows or the text that a reader of it sees. No reader uses the network."""
