-- What autocast does to the built-in ops, by device type: see ty_register_autocast. An op that is not named here runs
-- in the dtypes that it is given, and so do the ops that it is made of.
local PRODUCTS = "addmm baddbmm bmm conv1d conv2d conv_transpose2d linear matmul mm prelu scaled_dot_product_attention "
local LOSSES = "binary_cross_entropy_with_logits huber_loss kl_div l1_loss mse_loss nll_loss smooth_l1_loss "

return {
  cpu = {
    lower = PRODUCTS,
    float32 = LOSSES .. "binary_cross_entropy cross_entropy prod",
    widest = "cat index_copy stack",
  },
  cuda = {
    lower = PRODUCTS .. "mv",
    float32 = LOSSES .. [[acos asin cosh cross_entropy cumsum erfinv exp expm1 log log10 log1p log2 log_softmax pow prod
      reciprocal rsqrt sinh softmax softplus sum tan]],
    widest = "addcdiv addcmul atan2 dot index_put scatter_add",
    refused = "binary_cross_entropy",
  },
}
