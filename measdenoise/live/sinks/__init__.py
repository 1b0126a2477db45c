"""Where a monitor's values go. Each sink is a `Listener`, and `addresses` lists those that `publish` can name."""
