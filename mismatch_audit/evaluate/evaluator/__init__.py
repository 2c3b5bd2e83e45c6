"""`Evaluator`: the figures of a generator, inside its training loop."""
