"""Small synthetic recordings for `measdenoise demo`; `truth/` holds the same files without noise."""
