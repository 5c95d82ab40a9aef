"""The imputers. `imputers.py` lists them."""
