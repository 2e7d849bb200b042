"""The stem mixer, which makes 7.1.4 references for users who have none."""
