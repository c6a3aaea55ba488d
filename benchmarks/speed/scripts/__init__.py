"""What a user would write in place of each command. Each imports only what it needs."""
