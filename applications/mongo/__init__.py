"""The database layer: transactions, batches, and the meaning of MongoDB's errors."""
