"""From arrays to arrays. `pipeline` lists the stages, and `arrays` and `stream` are the two ways into them."""
