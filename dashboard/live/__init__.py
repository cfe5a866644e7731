"""The screens of a live study: its set-up, its monitor and the participant's page."""
