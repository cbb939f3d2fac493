"""Scores of outputs and runs on a test set, the leaderboard and rating sheets."""
