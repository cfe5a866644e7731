"""From stored sessions to trajectories, measures, comparisons and replays."""
