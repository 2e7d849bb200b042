"""The stem mixer, which makes surround references for users who have none."""
