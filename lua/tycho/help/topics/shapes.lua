return [==[
# Shapes and indexing
> local m = tycho.tensor { { 1.0, 2.0, 3.0 }, { 4.0, 5.0, 6.0 } }
> local v = tycho.tensor { 10.0, 20.0, 30.0, 40.0 }
## Views
Tensor.view
  The same elements in another shape, of which one size may be -1. It is an error if the strides do not allow it:
  `reshape` then copies.
  > m:view(3, -1) --> {{1, 2}, {3, 4}, {5, 6}}
Tensor.view_as
  `view` in the shape of another tensor.
  > m:view_as(tycho.ones(6)) --> {1, 2, 3, 4, 5, 6}
reshape
  The elements in another shape, of which one size may be -1: a view if the strides allow it, or else a copy.
  > m.T:reshape(-1) --> {1, 4, 2, 5, 3, 6}
Tensor.reshape_as
  `reshape` to the shape of another tensor.
  > v:reshape_as(tycho.eye(2)) --> {{10, 20}, {30, 40}}
flatten
  Joins a range of dims, counted from 1, into one.
  > tycho.ones(2, 3, 4):flatten(2):size() --> {2, 12}
unflatten
  Splits one dim into several, of which one size may be -1.
  > tycho.ones(2, 12):unflatten(2, { 3, -1 }):size() --> {2, 3, 4}
squeeze
  A view without the dims of size 1: all, or those among `dim`.
  > tycho.ones(1, 3, 1):squeeze(1):size() --> {3, 1}
unsqueeze
  A view with a new dim of size 1 at `dim`: 1 puts it first, and -1 last.
  > v:unsqueeze(1):size() --> {1, 4}
t
  A view of a matrix with rows and columns exchanged.
  > m:t() --> {{1, 4}, {2, 5}, {3, 6}}
transpose
  A view with two dims, counted from 1, exchanged.
  > tycho.ones(2, 3, 4):transpose(1, 3):size() --> {4, 3, 2}
permute
  A view whose dim i is dim `dims[i]` of self. Dims count from 1.
  > tycho.ones(2, 3, 4):permute(3, 1, 2):size() --> {4, 2, 3}
movedim
  A view with some dims moved; the others keep their order.
  > tycho.ones(2, 3, 4):movedim(1, -1):size() --> {3, 4, 2}
Tensor.expand
  A view that repeats the dims of size 1, and may add dims in front. A size of -1 stays. It cannot be written to.
  > m[1]:expand(2, -1) --> {{1, 2, 3}, {1, 2, 3}}
Tensor.expand_as
  `expand` to the shape of another tensor.
  > m[1]:expand_as(m) --> {{1, 2, 3}, {1, 2, 3}}
broadcast_to
  The same as `expand`.
  > tycho.tensor(1):broadcast_to { 3 } --> {1, 1, 1}
broadcast_tensors (...: Tensor|list) -> Tensor[]
  A sequence of views of the tensors, all in the shape that they broadcast to.
  > tycho.broadcast_tensors(tycho.tensor(1), tycho.arange(2)) --> {{1, 1}, {0, 1}}
broadcast_shapes (...: integer|list) -> Shape
  The shape that all of these broadcast to.
  > tycho.broadcast_shapes({ 2, 1 }, { 3 }) --> {2, 3}
select
  A view of the slice at one position, from 1, of a dim, which it lacks.
  > m:select(2, 1) --> {1, 4}
narrow
  A view of `length` slices of a dim, from the position `start`, which counts from 1.
  > v:narrow(1, 2, 2) --> {20, 30}
Tensor.unfold
  A view of the windows of `size` elements along a dim, `step` apart. The elements of a window are a new last dim.
  > v:unfold(1, 2, 1) --> {{10, 20}, {20, 30}, {30, 40}}
as_strided
  A view of the storage with any sizes and strides. The offset is a count of elements, so 0 is the first.
  > v:as_strided({ 2 }, { 2 }, 1) --> {20, 40}
## Splitting and joining
split
  A sequence of views along a dim: of one size, the last perhaps less, or of the sizes in a list.
  > v:split(3) --> {{10, 20, 30}, {40}}
chunk
  A sequence of at most `chunks` views of equal size along a dim; the last may be smaller.
  > v:chunk(2) --> {{10, 20}, {30, 40}}
tensor_split
  A sequence of exactly `sections` views of nearly equal size, or of the views between cuts. A cut is the count of
  the elements before it.
  > v:tensor_split { 1, 3 } --> {{10}, {20, 30}, {40}}
unbind
  A sequence of the slices along a dim.
  > m:unbind(2) --> {{1, 4}, {2, 5}, {3, 6}}
cat
  Joins a sequence of tensors along a dim that they have, counted from 1.
  > tycho.cat({ m, m }, 2):size() --> {2, 6}
stack
  Joins a sequence of tensors of one shape along a new dim, counted from 1.
  > tycho.stack({ v, v, v }):size() --> {3, 4}
hstack
  Joins side by side: along dim 2, or end to end for vectors.
  > tycho.hstack({ m, m }):size() --> {2, 6}
vstack
  Joins along dim 1. A vector counts as one row.
  > tycho.vstack({ m, m[1] }):size() --> {3, 3}
## Arranging
flip
  A copy with the order along some dims reversed.
  > m:flip(2) --> {{3, 2, 1}, {6, 5, 4}}
roll
  Shifts the elements along dims, and those that leave one end enter at the other. Without dims it rolls them all as
  one row.
  > v:roll(1) --> {40, 10, 20, 30}
tile
  Repeats the whole tensor a number of times along each of its last dims.
  > m[1]:tile(2) --> {1, 2, 3, 1, 2, 3}
Tensor.repeat
  As `tile`, with a count for every dim. The name is a keyword of Lua, so `tile` is easier to write.
  > m["repeat"](m, 2, 1):size() --> {4, 3}
repeat_interleave
  Repeats each slice along a dim, or each element, by one count or by its own. Given only counts, it repeats the
  positions, from 1.
  > m[1]:repeat_interleave(2) --> {1, 1, 2, 2, 3, 3}
  > tycho.repeat_interleave(tycho.tensor { 2, 0, 1 }) --> {1, 1, 3}
meshgrid (...: Tensor|list, *, indexing?: string = "ij") -> Tensor[]
  For each vector, a view that repeats it over the grid that all of them span. "xy" exchanges the first two dims.
  > local grids = tycho.meshgrid(tycho.arange(2), tycho.arange(3), { indexing = "ij" })
  > print(grids[1]) --> {{0, 0, 0}, {1, 1, 1}}
Tensor.sum_to_size
  Sums over the dims that broadcasting from `size` would add or repeat.
  > m:sum_to_size(2, 1) --> {{6}, {15}}
## Diagonals
diagonal
  A view of a diagonal of two dims, as a new last dim. The offset 0 is the main one, and positive ones lie above it.
  > m:diagonal(1) --> {2, 6}
diag
  Of a vector, the matrix with it on a diagonal. Of a matrix, a copy of that diagonal.
  > tycho.tensor({ 1, 2 }):diag() --> {{1, 0}, {0, 2}}
diag_embed
  Makes each vector of the last dim the diagonal of a matrix.
  > m:diag_embed():size() --> {2, 3, 3}
block_diag (...: Tensor|list) -> Tensor
  A matrix with these along its diagonal, and zeros elsewhere. A vector counts as one row.
  > tycho.block_diag(tycho.ones(1, 2), tycho.ones(1, 1)) --> {{1, 1, 0}, {0, 0, 1}}
trace
  The sum of a matrix's main diagonal.
  > m:trace() --> 6
tril
  Zeroes what lies above a diagonal of the last two dims. 0 is the main one.
  > m:tril() --> {{1, 0, 0}, {4, 5, 0}}
triu
  Zeroes what lies below a diagonal of the last two dims. 0 is the main one.
  > m:triu(1) --> {{0, 2, 3}, {0, 0, 6}}
tril_indices
  The rows and the columns, from 1, of the elements that `tril` keeps.
  > tycho.tril_indices(2, 2) --> {{1, 2, 2}, {1, 1, 2}}
triu_indices
  The rows and the columns, from 1, of the elements that `triu` keeps.
  > tycho.triu_indices(2, 2) --> {{1, 1, 2}, {1, 2, 2}}
Tensor.fill_diagonal_
  Sets the main diagonal to a value. With `wrap`, it starts again further down a tall matrix.
  > m:fill_diagonal_(0) --> {{0, 2, 3}, {4, 0, 6}}
## Reading by position
index_select
  The slices of a dim at the positions, from 1, in a vector.
  > m:index_select(2, tycho.tensor { 3, 1 }) --> {{3, 1}, {6, 4}}
gather
  For each element of `index`, the element of self at the same place but for its position along `dim`, which that
  element gives, from 1.
  > m:gather(2, tycho.tensor { { 3 }, { 1 } }) --> {{3}, {4}}
take
  The elements at these positions, from 1, in row-major order.
  > m:take(tycho.tensor { 1, 6 }) --> {1, 6}
take_along_dim
  As `gather`, and the other dims broadcast. It suits the positions that `argsort` and `argmax` give.
  > m:take_along_dim(m:argmax(2, true), 2) --> {{3}, {6}}
masked_select
  A vector of the elements where a mask is true.
  > m:masked_select(m:gt(4)) --> {5, 6}
where
  The element of self where the condition is true, and of `other` where it is false. Given only a condition, a
  sequence with the positions, from 1, of its true elements along each dim.
  > tycho.where(v:gt(25), v, 0) --> {0, 0, 30, 40}
Tensor.where
  The same as `tycho.where(condition, self, other)`.
  > v:where(v:gt(25), 0) --> {0, 0, 30, 40}
## Writing by position
masked_fill
  Gives self with `value` where a mask is true.
  > v:masked_fill(v:gt(25), 0) --> {10, 20, 0, 0}
masked_scatter
  Gives self with the elements of `source`, one after another, where a mask is true.
  > v:masked_scatter(v:gt(25), tycho.tensor { 1.0, 2.0 }) --> {10, 20, 1, 2}
index_fill
  Gives self with `value` in the slices of a dim at these positions, from 1.
  > v:index_fill(1, tycho.tensor { 1, 4 }, 0) --> {0, 20, 30, 0}
index_copy
  Gives self with slice i of `source` at the position `index[i]`, from 1.
  > v:index_copy(1, tycho.tensor { 4, 1 }, tycho.tensor { 1.0, 2.0 }) --> {2, 20, 30, 1}
index_add
  Gives self with `alpha` times slice i of `source` added at the position `index[i]`, from 1. Repeats add up.
  > v:index_add(1, tycho.tensor { 1, 1 }, tycho.ones(2)) --> {12, 20, 30, 40}
index_put
  Gives self with `values` written, or added, at the places that one tensor of positions for each dim names. Positions
  count from 1; `false` takes a whole dim.
  > m:index_put({ tycho.tensor { 2 }, tycho.tensor { 3 } }, tycho.zeros(1)) --> {{1, 2, 3}, {4, 5, 0}}
scatter
  The reverse of `gather`: gives self with each element of `src` at the position along `dim`, from 1, that `index`
  has for it. Among repeats the last wins.
  > m:scatter(2, tycho.tensor { { 3 }, { 1 } }, 0) --> {{1, 2, 0}, {0, 5, 6}}
scatter_add
  As `scatter`, but it adds. Positions count from 1.
  > tycho.zeros(2):scatter_add(1, tycho.tensor { 1, 2, 1, 2 }, v) --> {40, 60}
scatter_reduce
  As `scatter`, but what meets in one element is reduced by "sum", "prod", "mean", "amax" or "amin". Positions count
  from 1.
  > tycho.zeros(2):scatter_reduce(1, tycho.tensor { 1, 2, 1, 2 }, v, "amax") --> {30, 40}
select_scatter
  A copy of self with `src` in the slice that `select` would view. The position counts from 1.
  > m:select_scatter(tycho.zeros(3), 1, 2) --> {{1, 2, 3}, {0, 0, 0}}
slice_scatter
  A copy of self with `src` from the position `start` up to but without `end`. Both count from 1.
  > v:slice_scatter(tycho.zeros(2), 1, 2, 4) --> {10, 0, 0, 40}
diagonal_scatter
  A copy of self with `src` in what `diagonal` would view.
  > m:diagonal_scatter(tycho.zeros(2)) --> {{0, 2, 3}, {4, 0, 6}}
as_strided_scatter
  A copy of self with `src` in what `as_strided` would view.
  > v:as_strided_scatter(tycho.zeros(2), { 2 }, { 2 }) --> {0, 20, 0, 40}
]==]
