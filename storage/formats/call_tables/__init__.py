"""Tables with a cell for each call, in any layout and coding."""
