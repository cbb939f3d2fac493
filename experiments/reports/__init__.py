"""Tables, plots, the HTML page and the W&B workspace."""
