"""What the Snakefile knows before any job runs. Imports nothing heavy."""
