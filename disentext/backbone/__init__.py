"""What all methods share: batches, encoders, decoders and decoding, as plain torch modules.

A method reaches the networks through `interface.Backbone` alone. `rnn`, `transformer` and
`pretrained` implement it.
"""
