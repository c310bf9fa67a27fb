return [==[
# Plots
> local x = tycho.linspace(0, 6, 100)
## Drawing
plot
  Pictures in the terminal, or in the `.png`, `.svg` or `.txt` file that `path` names. `width` and `height` count pixels
  in a PNG or SVG file, and otherwise columns and rows. Tensors may be on any device and may require grad.
  > tycho.plot.line(x:sin(), { title = "A wave", path = "wave.png" })
plot.line
  Draws a tensor or a sequence of numbers as a line; `line(x, y)` draws `y` over `x`. A table of series by name, a
  sequence of series or the columns of a matrix give a line each, and any series may be `{ x = ..., y = ... }`. A scale
  is "linear" or "log", and limits are `{ low, high }`. NaN and inf leave gaps.
  > tycho.plot.line({ sin = x:sin(), cos = x:cos() }, { x = x, xlabel = "angle", path = "waves.svg" })
plot.histogram
  Counts the elements of a tensor, a sequence, or each of a table of them, in equal bins over `range`, which is
  `{ low, high }`. A scale is "linear" or "log".
  > tycho.plot.histogram(tycho.randn(1000), 30, { path = "normal.png" })
plot.image
  Draws H×W values from `vmin` to `vmax` with the colour map "viridis", "magma", "coolwarm" or "gray"; a C×H×W image of
  floats from 0 to 1 or integers from 0 to 255; or a batch of either as a grid, with `labels` as captions.
  > tycho.plot.image(x:sin():outer(x:cos()), { cmap = "coolwarm", path = "product.png" })
plot.graph -> string
  The autograd graph behind a tensor or several, as Graphviz text, which also goes to the `.dot` file `path`. `params`,
  a module or a table of tensors by name, names the leaves.
  > local model = nn.Linear(4, 2)
  > print(tycho.plot.graph(model(tycho.ones(4)):sum(), model))
]==]
