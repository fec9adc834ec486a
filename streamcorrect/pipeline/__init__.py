"""The stages for files (analyse, plan and render), and the causal session for streams."""
