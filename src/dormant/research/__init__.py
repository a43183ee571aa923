"""Commands for researchers: label audits, corpora of many repositories, and two papers' studies."""
