"""Trained agents at run time: their files, and forward passes that are compiled and need no torch.

| Strategy | What its file holds | Its forward pass |
|---|---|---|
| `agent`, of one asset | `model` | `forward`, over the arrays that `network` lays out |
| `eiie`, of a portfolio | `evaluator` | in `eiie` itself |

Both are `trained` strategies, are stored by `files`, and run on the layers of `dense`.
"""
