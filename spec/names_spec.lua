-- Every public name that Tycho shares with PyTorch. Once released, a name stays.
local tycho = require "tycho"

local NAMES = {
  ["Tensor"] = [[aminmax atanh bernoulli_ bfloat16 bool clamp_max clamp_min clip contiguous copy_ cpu cuda detach
    detach_ digamma dim double element_size erfc expand expand_as exponential_ fill_diagonal_ float frac half int
    is_contiguous is_floating_point is_inference item log_softmax logit long mT nanmean nansum new_empty new_full
    new_ones new_tensor new_zeros normal_ numel quantile random_ relu repeat requires_grad_ reshape_as resize_
    resize_as_ size storage_offset stride sum_to_size T to type_as unfold uniform_ view view_as zero_]],
  ["tycho"] = [[abs acos add addcdiv addcmul addmm all allclose amax amin any arange argmax argmin argsort argwhere
    as_strided as_strided_scatter as_tensor asin atan atan2 baddbmm bernoulli bincount bitwise_and bitwise_not
    bitwise_or bitwise_xor block_diag bmm broadcast_shapes broadcast_tensors broadcast_to bucketize cat cdist ceil
    cholesky_solve chunk clamp clone cos cosh count_nonzero cov cross cummax cumprod cumsum diag diag_embed diagonal
    diagonal_scatter diff div dot einsum empty empty_like eq equal erf erfinv exp expm1 eye fill finfo flatten flip
    floor floor_divide fmod full full_like gather ge get_default_dtype gt histc hstack iinfo index_add index_copy
    index_fill index_put index_select inf is_floating_point isclose isfinite isin isinf isnan kron kthvalue le lerp
    lgamma linspace log log10 log1p log2 logaddexp logcumsumexp logdet logical_and logical_not logical_or logical_xor
    logspace logsumexp lt masked_fill masked_scatter masked_select matmul max maximum mean median meshgrid min minimum
    mm movedim mul multinomial mv nan nan_to_num narrow ne neg nonzero norm normal numel ones ones_like outer permute pi
    pow prod promote_types rand rand_like randint randint_like randn randn_like randperm reciprocal remainder
    repeat_interleave reshape result_type roll round rsqrt scatter scatter_add scatter_reduce searchsorted select
    select_scatter set_default_dtype set_grad_enabled set_printoptions sigmoid sign sin sinh slice_scatter softmax sort
    split sqrt square squeeze stack std std_mean sub sum t take take_along_dim tan tanh tensor tensor_split tensordot
    testing.assert_close tile topk trace transpose tril tril_indices triu triu_indices trunc unbind unflatten unique
    unravel_index unsqueeze var var_mean vstack where xlogy zeros zeros_like]],
  ["tycho.autograd"] = [[backward]],
  ["tycho.distributions"] = [[Bernoulli Categorical kl_divergence MultivariateNormal Normal Uniform]],
  ["tycho.func"] = [[stack_module_state]],
  ["tycho.linalg"] = [[cholesky det eigh eigvalsh inv lstsq matrix_norm matrix_power matrix_rank norm pinv qr slogdet
    solve solve_triangular svd svdvals vector_norm]],
  ["tycho.nn"] = [[AdaptiveAvgPool1d AdaptiveAvgPool2d AvgPool1d AvgPool2d BatchNorm1d BatchNorm2d BCELoss
    BCEWithLogitsLoss Conv1d Conv2d ConvTranspose2d CrossEntropyLoss Dropout Dropout2d ELU Embedding Flatten GELU
    GroupNorm GRU GRUCell HuberLoss Identity InstanceNorm2d KLDivLoss L1Loss LayerNorm LeakyReLU Linear LogSoftmax LSTM
    LSTMCell MaxPool1d MaxPool2d Mish Module ModuleDict ModuleList MSELoss MultiheadAttention NLLLoss Parameter
    ParameterDict ParameterList PixelShuffle PReLU ReLU RMSNorm RNN Sequential Sigmoid SiLU SmoothL1Loss Softmax
    Softplus Tanh TransformerDecoder TransformerDecoderLayer TransformerEncoder TransformerEncoderLayer Unflatten
    Upsample ZeroPad2d]],
  ["tycho.nn.Module"] = [[add_module apply buffers children cpu cuda double eval extra_repr float get_parameter
    get_submodule half load_state_dict modules named_buffers named_children named_modules named_parameters parameters
    register_buffer register_forward_hook register_forward_pre_hook register_parameter requires_grad_ state_dict to
    train training zero_grad]],
  ["tycho.nn.functional"] = [[adaptive_avg_pool1d adaptive_avg_pool2d avg_pool1d avg_pool2d batch_norm
    binary_cross_entropy binary_cross_entropy_with_logits conv1d conv2d conv_transpose2d cosine_similarity cross_entropy
    dropout dropout2d elu embedding fold gelu glu group_norm gumbel_softmax hardtanh huber_loss instance_norm
    interpolate kl_div l1_loss layer_norm leaky_relu linear log_softmax logsigmoid max_pool1d max_pool2d mish mse_loss
    nll_loss normalize one_hot pad pairwise_distance pixel_shuffle prelu relu rms_norm scaled_dot_product_attention silu
    smooth_l1_loss softmax softplus unfold]],
  ["tycho.nn.init"] = [[calculate_gain constant_ eye_ kaiming_normal_ kaiming_uniform_ normal_ ones_ orthogonal_
    trunc_normal_ uniform_ xavier_normal_ xavier_uniform_ zeros_]],
  ["tycho.nn.utils"] = [[clip_grad_norm_ clip_grad_value_ parameters_to_vector rnn.pad_sequence vector_to_parameters]],
  ["tycho.optim"] = [[Adagrad Adam AdamW LBFGS Optimizer RMSprop SGD]],
  ["tycho.optim.Optimizer"] = [[add_param_group load_state_dict param_groups state_dict step zero_grad]],
  ["tycho.optim.lr_scheduler"] = [[ConstantLR CosineAnnealingLR CosineAnnealingWarmRestarts ExponentialLR LambdaLR
    LinearLR MultiStepLR OneCycleLR ReduceLROnPlateau SequentialLR StepLR]],
  ["tycho.optim.lr_scheduler.LRScheduler"] = [[get_last_lr load_state_dict state_dict step]],
  ["tycho.utils.data"] = [[BatchSampler ConcatDataset DataLoader default_collate random_split RandomSampler Subset
    TensorDataset WeightedRandomSampler]],
  ["tycho.amp"] = [[autocast GradScaler]],
}

-- What holds a name that only an instance has.
local INSTANCES = {
  Tensor = function() return tycho.ones(2, 2) end,
  ["tycho.nn.Module"] = function() return tycho.nn.Module() end,
  ["tycho.optim.Optimizer"] = function() return tycho.optim.Optimizer { tycho.ones(1) } end,
}

local function follow(value, path)
  for key in path:gmatch "[^.]+" do value = value[key] end
  return value
end

describe("every name exists in", function()
  for place, names in pairs(NAMES) do
    it(place, function()
      local holder, missing = INSTANCES[place] and INSTANCES[place]() or follow({ tycho = tycho }, place), {}
      for name in names:gmatch "%S+" do
        local ok, value = pcall(follow, holder, name)
        if not ok or value == nil then table.insert(missing, name) end
      end
      assert.equal("", table.concat(missing, " "))
    end)
  end
end)
