return [==[
# Elementwise ops
> local x = tycho.tensor { -1.5, 0.0, 2.0 }
> local u = tycho.tensor { 0.0, 0.5, 1.0 }
> local p = tycho.tensor { 1.0, 4.0, 100.0 }
> local odd = tycho.tensor { 1.0, tycho.inf, tycho.nan }
> local bits = tycho.tensor { 5, 6 }
> local a = tycho.tensor { true, true, false }
> local b = tycho.tensor { true, false, false }
## Arithmetic
add
  Self plus `alpha` times `other`: the operator `+`. As in all elementwise ops, shapes broadcast and dtypes promote.
  > x:add(p, { alpha = 2 }) --> {0.5, 8, 202}
sub
  Self minus `alpha` times `other`: the operator `-`.
  > x:sub(1) --> {-2.5, -1, 1}
mul
  The product, element by element: the operator `*`. For matrices, see `matmul`.
  > x:mul(p) --> {-1.5, 0, 200}
div
  The quotient: the operator `/`. Integers give floats, unless `rounding_mode` is "trunc" or "floor".
  > x:div(2) --> {-0.75, 0, 1}
floor_divide
  The quotient, rounded down: the operator `//`.
  > x:floor_divide(2) --> {-1, 0, 1}
remainder
  The remainder with the sign of the divisor: the operator `%`.
  > x:remainder(2) --> {0.5, 0, 0}
fmod
  The remainder with the sign of self.
  > x:fmod(2) --> {-1.5, 0, 0}
pow
  Self to a power: the operator `^`.
  > x:pow(3) --> {-3.375, 0, 8}
neg
  The opposite: the unary operator `-`.
  > p:neg() --> {-1, -4, -100}
abs
  The absolute value.
  > x:abs() --> {1.5, 0, 2}
sign
  -1, 0 or 1, by the sign.
  > x:sign() --> {-1, 0, 1}
reciprocal
  1 / self.
  > p:reciprocal() --> {1, 0.25, 0.01}
square
  Self times self.
  > x:square() --> {2.25, 0, 4}
sqrt
  The square root.
  > p:sqrt() --> {1, 2, 10}
rsqrt
  1 / sqrt(self).
  > p:rsqrt() --> {1, 0.5, 0.1}
addcmul
  `self + value * tensor1 * tensor2`.
  > x:addcmul(u, p, { value = 2 }) --> {-1.5, 4, 202}
addcdiv
  `self + value * tensor1 / tensor2`.
  > x:addcdiv(u, p) --> {-1.5, 0.125, 2.01}
lerp
  The point that lies `weight` of the way from self to `end`.
  > u:lerp(p, 0.5) --> {0.5, 2.25, 50.5}
## Rounding and bounds
floor
  Rounds down.
  > x:floor() --> {-2, 0, 2}
ceil
  Rounds up.
  > x:ceil() --> {-1, 0, 2}
trunc
  Rounds towards zero.
  > x:trunc() --> {-1, 0, 2}
round
  Rounds to `decimals` places. A half goes to the even neighbour.
  > tycho.tensor({ 0.5, 1.5, 2.6 }):round() --> {0, 2, 3}
frac
  What `trunc` cuts off.
  > x:frac() --> {-0.5, 0, 0}
clamp
  Brings each element between `min` and `max`, of which one may be nil.
  > x:clamp(-1, 1) --> {-1, 0, 1}
clip
  The same as `clamp`.
  > x:clip { max = 1 } --> {-1.5, 0, 1}
clamp_min
  Raises each element to at least `min`.
  > x:clamp_min(0) --> {0, 0, 2}
clamp_max
  Lowers each element to at most `max`.
  > x:clamp_max(1) --> {-1.5, 0, 1}
maximum
  The greater of each pair of elements; NaN if either is.
  > x:maximum(u) --> {0, 0.5, 2}
minimum
  The lesser of each pair of elements; NaN if either is.
  > x:minimum(u) --> {-1.5, 0, 1}
nan_to_num
  Replaces NaN, by default with 0, and the infinities, by default with the dtype's extremes.
  > odd:nan_to_num { posinf = 9 } --> {1, 9, 0}
## Exponentials and logarithms
exp
  e to the power of self.
  > u:exp() --> {1, 1.649, 2.718}
expm1
  exp(self) - 1, accurate near 0.
  > tycho.tensor(1e-10):expm1() --> 1e-10
log
  The natural logarithm.
  > p:log() --> {0, 1.386, 4.605}
log2
  The logarithm to the base 2.
  > p:log2() --> {0, 2, 6.644}
log10
  The logarithm to the base 10.
  > p:log10() --> {0, 0.6021, 2}
log1p
  log(1 + self), accurate near 0.
  > tycho.tensor(1e-10):log1p() --> 1e-10
logaddexp
  log(exp(self) + exp(other)), without overflow.
  > p:logaddexp(p) --> {1.693, 4.693, 100.7}
xlogy
  `self * log(other)`, and 0 where self is 0, unless `other` is NaN.
  > u:xlogy(u) --> {0, -0.3466, 0}
sigmoid
  1 / (1 + exp(-self)).
  > x:sigmoid() --> {0.1824, 0.5, 0.8808}
logit
  log(self / (1 - self)), the inverse of `sigmoid`. With `eps`, self is first kept that far from 0 and 1.
  > u:logit() --> {-inf, 0, inf}
relu
  The greater of self and 0.
  > x:relu() --> {0, 0, 2}
## Trigonometry and special functions
sin
  The sine of radians.
  > u:sin() --> {0, 0.4794, 0.8415}
cos
  The cosine of radians.
  > u:cos() --> {1, 0.8776, 0.5403}
tan
  The tangent of radians.
  > u:tan() --> {0, 0.5463, 1.557}
asin
  The inverse sine, from -π/2 to π/2.
  > u:asin() --> {0, 0.5236, 1.571}
acos
  The inverse cosine, from 0 to π.
  > u:acos() --> {1.571, 1.047, 0}
atan
  The inverse tangent, from -π/2 to π/2.
  > u:atan() --> {0, 0.4636, 0.7854}
atan2
  The angle, from -π to π, of the point whose y is self and whose x is `other`.
  > u:atan2(x) --> {3.142, 1.571, 0.4636}
sinh
  The hyperbolic sine.
  > u:sinh() --> {0, 0.5211, 1.175}
cosh
  The hyperbolic cosine.
  > u:cosh() --> {1, 1.128, 1.543}
tanh
  The hyperbolic tangent.
  > u:tanh() --> {0, 0.4621, 0.7616}
atanh
  The inverse hyperbolic tangent.
  > u:atanh() --> {0, 0.5493, inf}
erf
  The error function.
  > u:erf() --> {0, 0.5205, 0.8427}
erfc
  1 - erf(self), accurate for large values.
  > u:erfc() --> {1, 0.4795, 0.1573}
erfinv
  The inverse of `erf`.
  > u:erfinv() --> {0, 0.4769, inf}
lgamma
  The logarithm of the absolute value of the gamma function.
  > p:lgamma() --> {0, 1.792, 359.1}
digamma
  The derivative of `lgamma`.
  > p:digamma() --> {-0.5772, 1.256, 4.6}
## Comparisons
eq
  A mask of where self equals `other`. Lua's `==` only says whether two tensors are the same object.
  > x:eq(0) --> {false, true, false}
ne
  A mask of where self differs from `other`.
  > x:ne(0) --> {true, false, true}
lt
  A mask of where self is less than `other`.
  > x:lt(0) --> {true, false, false}
le
  A mask of where self is at most `other`.
  > x:le(0) --> {true, true, false}
gt
  A mask of where self is greater than `other`.
  > x:gt(0) --> {false, false, true}
ge
  A mask of where self is at least `other`.
  > x:ge(0) --> {false, true, true}
isclose
  A mask of where self is within `atol + rtol * abs(other)` of `other`.
  > x:isclose(u, { atol = 0.5 }) --> {false, true, false}
allclose
  Whether `isclose` holds everywhere, as a Lua boolean.
  > p:allclose(p:sqrt():square()) --> true
equal
  Whether two tensors have the same shape and elements, as a Lua boolean.
  > x:equal(x:clone()) --> true
isnan
  A mask of the elements that are NaN.
  > odd:isnan() --> {false, false, true}
isinf
  A mask of the elements that are infinite.
  > odd:isinf() --> {false, true, false}
isfinite
  A mask of the elements that are neither infinite nor NaN.
  > odd:isfinite() --> {true, false, false}
## Logic and bits
logical_and
  True where both are not zero.
  > a:logical_and(b) --> {true, false, false}
logical_or
  True where either is not zero.
  > a:logical_or(b) --> {true, true, false}
logical_xor
  True where exactly one is not zero.
  > a:logical_xor(b) --> {false, true, false}
logical_not
  True where self is zero.
  > a:logical_not() --> {false, false, true}
bitwise_and
  The bits that are set in both integers or booleans: the operator `&`.
  > bits:bitwise_and(3) --> {1, 2}
bitwise_or
  The bits that are set in either: the operator `|`.
  > bits:bitwise_or(3) --> {7, 7}
bitwise_xor
  The bits that are set in exactly one: the binary operator `~`.
  > bits:bitwise_xor(3) --> {6, 5}
bitwise_not
  Flips every bit, and so negates a mask: the unary operator `~`.
  > a:bitwise_not() --> {false, false, true}
bitwise_left_shift
  Shifts the bits to the left: the operator `<<`.
  > bits:bitwise_left_shift(1) --> {10, 12}
bitwise_right_shift
  Shifts the bits to the right: the operator `>>`. Unlike Lua's, it keeps the sign.
  > bits:bitwise_right_shift(1) --> {2, 3}
]==]
