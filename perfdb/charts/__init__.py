"""Charts for pages, mail, embedding and files. Only `history` needs matplotlib."""
