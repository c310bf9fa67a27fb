return [==[
# Tensors
## Making tensors
tycho
  The module that `require "tycho"` returns. Positions count from 1, and one last table takes arguments by name.
  > tycho.ones(2, 3):sum(2, { keepdim = true }) --> {{3}, {3}}
]==]
