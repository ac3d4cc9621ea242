"""Text summaries and the HTML report."""
