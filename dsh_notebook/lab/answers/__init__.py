"""Answers as people and models write them: finding one in a reply, and comparing two."""
