"""The HTML report: its page, its sentences, and the figures that every study has."""
