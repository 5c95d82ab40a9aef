"""Text files and workbooks as rows of cells, however people save them."""
