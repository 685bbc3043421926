"""The call stage: gets every prompt's reply, from the cache or from its participant.

A participant is whoever is called: a model under test, a judge, a challenger or a reader. The
review stage uses this package too. From the top down:

- `stage` begins an `invocation`, and starts a task for each group of models.
- `rounds` takes a group through the shards, and buys its `batches` between one round and the next.
- `shard` is the task for one shard. It admits each item to the `budget`, and writes the `pins`.
- `walker` goes down an item's prompts, in `sessions` if the application keeps them.
- `caller` sends one request through its throttle, and stores the reply.
"""
