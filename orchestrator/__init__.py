"""What runs, and where. It knows no genetics."""
