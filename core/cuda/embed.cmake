# Writes OUTPUT, a C file that defines ty_cuda_sources as the text of FILES.
set(table "#include \"cuda/compiler.h\"\n\nconst ty_source ty_cuda_sources[] = {\n")
foreach(name IN LISTS FILES)
  file(READ "${name}" digits HEX)
  string(REGEX REPLACE "(..)" "\\\\x\\1" text "${digits}")
  string(APPEND table "    {\"${name}\", \"${text}\"},\n")
endforeach()
file(WRITE "${OUTPUT}" "${table}    {0},\n};\n")
