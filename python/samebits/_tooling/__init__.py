"""What the commands and the debugger share: exit statuses, safe text, and running a script."""
