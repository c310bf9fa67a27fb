return function(t)
  return {
    ["conv1d"] = { { t(2, 2, 5), t(3, 2, 2), t(3), stride = 2, padding = 1 } },
    ["conv1d.padding"] = { { t(2, 4), t(1, 2, 2), padding = "same", dilation = 3 } },
    ["conv2d"] = {
      { t(2, 2, 3, 3), t(2, 2, 2, 2), t(2) },
      { t(2, 4, 3), t(4, 1, 2, 2), t(4), stride = { 2, 1 }, padding = { 1, 0 }, dilation = { 1, 2 }, groups = 2 },
    },
    ["conv2d.padding"] = {
      { t(1, 1, 3, 3), t(2, 1, 2, 3), t(2), padding = "same" },
      { t(1, 1, 3, 3), t(1, 1, 2, 2), padding = "valid" },
    },
    ["conv_transpose2d"] = {
      { t(1, 2, 2, 2), t(2, 2, 2, 3), t(2), stride = 2, padding = { 0, 1 }, output_padding = 1 },
      { t(2, 2, 2), t(2, 1, 2, 2), output_padding = 1, groups = 2, dilation = 2 },
    },
    ["_conv_output"] = { { t(1, 2, 4), t(3, 2, 2), { 1, 3, 3 }, { 2 }, { 1 }, { 1 }, 1 } },
    ["_conv_input"] = { { t(1, 3, 3), t(3, 2, 2), { 1, 2, 4 }, { 2 }, { 1 }, { 1 }, 1 } },
    ["_conv_weight"] = { { t(1, 3, 3), t(1, 2, 4), { 3, 2, 2 }, { 2 }, { 1 }, { 1 }, 1 } },
  }
end
