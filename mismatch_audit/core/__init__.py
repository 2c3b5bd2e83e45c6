"""What every command stands on: its options, the audit of one dataset, findings, results and blocks."""
