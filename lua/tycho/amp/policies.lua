-- What autocast does to the built-in ops, by device type: see ty_register_autocast. An op that is not named here runs
-- in the dtypes that it is given, and so do the ops that it is made of.
local PRODUCTS = [[_attention addmm baddbmm bmm conv1d conv2d conv_transpose2d linear matmul mm prelu
  scaled_dot_product_attention ]]
local DISTANCES = [[binary_cross_entropy_with_logits cdist cross_entropy huber_loss kl_div l1_loss mse_loss nll_loss
  smooth_l1_loss ]]

return {
  cpu = {
    lower = PRODUCTS,
    float32 = DISTANCES .. [[binary_cross_entropy cholesky_solve linalg_cholesky linalg_eigh linalg_eigvalsh linalg_inv
      linalg_lstsq linalg_matrix_rank linalg_qr linalg_solve linalg_svd linalg_svdvals prod quantile trace]],
    widest = "cat index_copy stack",
    parts = "einsum linalg_matrix_power tensordot",
  },
  cuda = {
    lower = PRODUCTS .. "einsum mv",
    float32 = DISTANCES .. [[acos asin cosh cosine_similarity cumprod cumsum erfinv exp expm1 group_norm gumbel_softmax
      interpolate layer_norm linalg_matrix_norm linalg_norm linalg_vector_norm log log10 log1p log2 log_softmax
      logsumexp norm normalize pairwise_distance pow prod reciprocal rms_norm rsqrt sinh softmax softplus square sum
      tan]],
    widest = "addcdiv addcmul atan2 cross dot index_put scatter_add tensordot",
    parts = "linalg_matrix_power",
    refused = "binary_cross_entropy",
  },
}
