"""What a participant sees, from consent to completion code."""

from dashboard.live.participant import participant_page

participant_page()
