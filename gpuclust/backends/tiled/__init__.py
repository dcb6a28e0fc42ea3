"""Host code that both backends share, to lay points out in tiles and search them."""
