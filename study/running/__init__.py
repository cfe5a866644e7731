"""Running turns in workers, so that no page, tab or restart can lose one."""
