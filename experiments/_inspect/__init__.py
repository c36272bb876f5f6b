"""The exam for Inspect AI, whose entry point loads `task.py`. Nothing else imports it."""
