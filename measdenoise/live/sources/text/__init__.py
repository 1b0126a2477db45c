"""Sources that send lines of numbers. `lines` drives `fields`, which parses a line, and `columns`, which names them."""
