"""The Explore, Analyse, What if and Export pages."""
