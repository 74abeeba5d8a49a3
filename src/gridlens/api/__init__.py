"""The public functions and results: the only place that joins the other packages."""
