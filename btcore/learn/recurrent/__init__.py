"""Training the agents of one asset, which read its prices through a GRU.

`sources` gives prices, `scales` measures them and `batches` cuts them up. `updates` teaches the
`networks`, whose GRU is compiled in `recurrence`. `validation` scores them. `stages` joins these.
"""
