"""Takes sampled runs from the queue, and judges them."""
