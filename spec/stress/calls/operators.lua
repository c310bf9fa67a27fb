-- Functions that set off each metamethod as a script does.
local operators = {
  by_event = {},
  all = {},
  ---The text of each.
  sources = {},
}

for event, source in ([[
  add a + b; band a & b; bnot ~a; bor a | b; bxor a ~ b; call a(b, c); concat a .. b; div a / b; eq a == b;
  idiv a // b; index a[b]; ipairs ipairs(a)(a, 0); le a <= b; len #a; lt a < b; mod a % b; mul a * b; pairs pairs(a);
  pow a ^ b; shl a << b; shr a >> b; sub a - b; tostring tostring(a); unm -a;
  close local _ <close> = a; newindex a[b] = c;
]]):gmatch "(%a+) ([^;]+);" do
  local fn = assert(load("local a, b, c = ... " .. (source:find " = " and "" or "return ") .. source, "=example"))
  operators.by_event[event], operators.all[#operators.all + 1], operators.sources[fn] = fn, fn, source
end

return operators
