"""HTML pages and figures: the report, the audit page and the results of studies."""
