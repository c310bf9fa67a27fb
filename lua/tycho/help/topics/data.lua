return [==[
# Data and files
> local data = tycho.utils.data
> local dataset = data.TensorDataset(tycho.arange(1, 6), tycho.arange(10, 60, 10))
## Data sets and loaders
utils
  `data` and `checkpoint`.
  > print(#tycho.utils.data.TensorDataset(tycho.ones(5))) --> 5
utils.data
  Data sets and loaders. A data set is anything with `#dataset` and `dataset:get(i)`, where i counts from 1. A sampler
  is anything with `#sampler` and `sampler:iter()`, or a sequence or a vector of positions.
  > for x, y in data.DataLoader(dataset, { batch_size = 2 }):iter() do print(x, y) end
@ utils.data.
DataLoader
  Batches of a data set, for `for x, y in loader:iter() do`. `#loader` counts them. `batch_size` is 1 by default, and
  false gives single samples. It loads on the calling thread, so `pin_memory` and workers' settings change nothing.
  > print(#data.DataLoader(dataset, { batch_size = 2, shuffle = true })) --> 3
*.iter (self) -> function
  Starts a pass: an iterator over the fields of each batch of a loader, or over the positions of a sampler.
  > for x, y in data.DataLoader(dataset, { batch_size = 2 }):iter() do print(x, y) end
TensorDataset (...: Tensor)
  A data set whose sample i is slice i of each tensor.
  > data.TensorDataset(tycho.arange(1, 6), tycho.arange(10, 60, 10)):get(2) --> 2, 20
*.get (self, index: integer) -> any, any
  The fields of the sample at a position, from 1.
  > dataset:get(1) --> 1, 10
Subset
  The samples of a data set at some positions, from 1.
  > data.Subset(dataset, { 5, 1 }):get(1) --> 5, 50
ConcatDataset
  Several data sets, one after another.
  > print(#data.ConcatDataset { dataset, dataset }) --> 10
random_split -> table
  A sequence of subsets, drawn at random, with these counts or fractions of the samples.
  > print(#data.random_split(dataset, { 0.8, 0.2 })[1]) --> 4
RandomSampler
  The positions of a data set, from 1, in a new random order on each pass.
  > for position in data.RandomSampler(dataset):iter() do print(position) end
WeightedRandomSampler
  Positions, from 1, drawn in proportion to their weights, by default with replacement.
  > for position in data.WeightedRandomSampler({ 0.1, 0.9 }, 4):iter() do print(position) end
BatchSampler
  Another sampler's positions, as sequences of `batch_size`.
  > for positions in data.BatchSampler({ 1, 2, 3, 4, 5 }, 2):iter() do print(#positions) end
default_collate (batch: list) -> any, any
  Makes a batch of a sequence of samples: it stacks tensors, makes a vector of numbers or booleans, keeps strings as a
  sequence, and does so for each field or key of tables.
  > data.default_collate { { tycho.ones(2), 1 }, { tycho.zeros(2), 2 } } --> {{1, 1}, {0, 0}}, {1, 2}
@
datasets
  Readers of well-known data sets. They download nothing.
  > local images, labels = tycho.datasets.fashion_mnist { train = false }
  > print(#images, #labels) --> 10000, 10000
datasets.fashion_mnist (train?: boolean = true, root?: string) -> Tensor, Tensor
  Fashion-MNIST's images, N×1×28×28 from 0 to 1, and labels, from 1 to 10. `root` holds its IDX files; the default is
  where Debian's package dataset-fashion-mnist puts them.
  > local images, labels = tycho.datasets.fashion_mnist { train = false }
  > print(images.shape, labels:min()) --> {10000, 1, 28, 28}, 1
datasets.mnist (train?: boolean = true, root?: string) -> Tensor, Tensor
  The same for MNIST, whose digit 0 has the label 1. Any data set in its format can be read.
  > local images = tycho.datasets.mnist { train = false, root = "/usr/share/datasets/fashion-mnist" }
  > print(#images) --> 10000
## Files
save
  Writes a table of tensors, numbers, strings, booleans and more such tables as safetensors. The file is replaced whole
  or not at all.
  > tycho.save({ model = nn.Linear(2, 3):state_dict(), epoch = 3 }, "run.safetensors")
load -> any
  Reads a table from `tycho.save`, or the tensors of any safetensors file, onto a device. It runs no code.
  > tycho.save({ w = tycho.ones(2), epoch = 3 }, "run.safetensors")
  > local run = tycho.load "run.safetensors"
  > print(run.w, run.epoch) --> {1, 1}, 3
io
  Readers and writers of other programs' files. Reading runs no code, and writing replaces a file whole or not at all.
  > tycho.io.write_npy(tycho.eye(2), "eye.npy")
@ io.
read_npy -> Tensor
  The tensor in one of NumPy's npy files.
  > tycho.io.write_npy(tycho.eye(2), "eye.npy")
  > tycho.io.read_npy "eye.npy" --> {{1, 0}, {0, 1}}
write_npy
  Writes a tensor as an npy file. NumPy has no bfloat16, so that becomes float32.
  > tycho.io.write_npy(tycho.eye(2), "eye.npy")
read_npz -> table
  A table of the tensors in one of NumPy's npz archives, by name.
  > tycho.io.write_npz({ x = tycho.ones(2) }, "data.npz")
  > print(tycho.io.read_npz("data.npz").x) --> {1, 1}
write_npz
  Writes a table of tensors as an npz archive.
  > tycho.io.write_npz({ x = tycho.ones(2) }, "data.npz", { compressed = true })
read_csv -> Tensor, string[]
  A matrix of a table's numbers, and the names of its columns. `columns` chooses among them by name, or by position
  from 1. The separator, the decimal mark and the header are detected. An empty cell is NaN.
  > local file = assert(io.open("houses.csv", "w"))
  > file:write("area,price\n50,120\n80,200\n"):close()
  > tycho.io.read_csv "houses.csv" --> {{50, 120}, {80, 200}}, {area, price}
read_json -> any
  The value in a JSON file. Objects and arrays become tables, and null becomes false.
  > local file = assert(io.open("config.json", "w"))
  > file:write('{ "layers": 12 }'):close()
  > print(tycho.io.read_json("config.json").layers) --> 12
read_idx -> Tensor
  The tensor in an IDX file, MNIST's format, plain or compressed by gzip.
  > tycho.io.read_idx("/usr/share/datasets/fashion-mnist/t10k-labels-idx1-ubyte.gz"):size() --> {10000}
read_image -> Tensor
  A PNG, JPEG, BMP or GIF file as C×H×W of uint8. The mode "GRAY", "GRAY_ALPHA", "RGB" or "RGB_ALPHA" converts it.
  > tycho.io.write_png(tycho.zeros(4, 6, { dtype = tycho.uint8 }), "black.png")
  > tycho.io.read_image("black.png", "RGB"):size() --> {3, 4, 6}
write_png
  Writes H×W, or C×H×W with 1 to 4 channels, of uint8 as a PNG file.
  > tycho.io.write_png(tycho.randint(256, { 3, 8, 8 }, { dtype = tycho.uint8 }), "noise.png")
]==]
