"""Log-space arithmetic and random variates."""
