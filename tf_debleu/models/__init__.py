"""Networks. Each names its groups of variables and holds a `contracts.Decoder`."""
