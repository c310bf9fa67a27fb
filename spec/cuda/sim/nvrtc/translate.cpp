#include "compiler.hpp"

#include <algorithm>
#include <cctype>

namespace sim {
namespace {

// A word, a number, a literal or one mark, with the space and the line markers before it.
struct Token {
  std::string_view space;
  std::string text;
};
using Tokens = std::vector<Token>;

bool is_word(char letter) { return isalnum(static_cast<unsigned char>(letter)) || letter == '_'; }

size_t skip_space(std::string_view source, size_t at) {
  while (at < source.size() && (isspace(static_cast<unsigned char>(source[at])) || source[at] == '#'))
    at = source[at] == '#' ? std::min(source.find('\n', at), source.size()) : at + 1;
  return at;
}

size_t skip_token(std::string_view source, size_t at) {
  char first = source[at++];
  if (first == '"' || first == '\'') {
    while (at < source.size() && source[at] != first) at += source[at] == '\\' ? 2 : 1;
    return std::min(at + 1, source.size());
  }
  bool is_number = first >= '0' && first <= '9';
  while (is_word(first) && at < source.size() && (is_word(source[at]) || (is_number && source[at] == '\''))) at++;
  return at;
}

// The last token is empty.
Tokens tokenize(std::string_view source) {
  Tokens tokens;
  for (size_t at = 0;;) {
    size_t start = skip_space(source, at), end = start < source.size() ? skip_token(source, start) : start;
    tokens.push_back({source.substr(at, start - at), std::string(source.substr(start, end - start))});
    if (start == end) return tokens;
    at = end;
  }
}

// Malformed source gives the last token, and is then left for the compiler to refuse.
size_t closing(const Tokens &tokens, size_t at, const char *open, const char *close) {
  for (int depth = 0; at + 1 < tokens.size(); at++) {
    depth += (tokens[at].text == open) - (tokens[at].text == close);
    if (depth == 0) break;
  }
  return at;
}

bool is_boundary(const Token &token) { return token.text == ";" || token.text == "{" || token.text == "}"; }

// The tokens of the declaration around `at`, up to its semicolon or its body.
struct Declaration {
  Declaration(Tokens &tokens, size_t at) : tokens(tokens), first(at), end(at) {
    while (first > 0 && !is_boundary(tokens[first - 1])) first--;
    while (end + 1 < tokens.size() && !is_boundary(tokens[end])) end++;
  }

  size_t find(const char *text) const {
    size_t at = first;
    while (at < end && tokens[at].text != text) at++;
    return at;
  }

  Tokens &tokens;
  size_t first, end;
};

// Static shared memory becomes thread-local, which gathers it in a segment of its own.
// `extern __shared__ T name[];` becomes `T *const name = ...;`.
void rewrite_shared(Tokens &tokens, size_t at) {
  Declaration declaration(tokens, at);
  size_t keyword = declaration.find("extern"), bracket = declaration.find("[");
  tokens[at].text = "__thread";
  if (keyword == declaration.end) {
    if (size_t own = declaration.find("static"); own < declaration.end) tokens[own].text = "";
    tokens[at].text = "static __thread";
  } else if (bracket < declaration.end && tokens[bracket + 1].text == "]") {
    tokens[keyword].text = "";
    tokens[at].text = "static";
    tokens[bracket - 1].text = "(*const " + tokens[bracket - 1].text + ")";
    tokens[bracket].text = tokens[bracket + 1].text = "";
    tokens[declaration.end].text = " = __sim::DynamicShared();";
  }
}

// The parameter becomes a reference, so that each thread need not copy it.
void rewrite_grid_constant(Tokens &tokens, size_t at) {
  tokens[at].text = "";
  for (; at + 1 < tokens.size() && tokens[at].text != "," && tokens[at].text != ")"; at++)
    if (tokens[at].text == "<") at = closing(tokens, at, "<", ">") - 1;
  tokens[at - 1].text.insert(0, "&");
}

// Removes __launch_bounds__, and returns its arguments after a comma.
std::string take_launch_bounds(const Declaration &declaration) {
  size_t start = declaration.find("__launch_bounds__");
  if (start == declaration.end) return "";
  Tokens &tokens = declaration.tokens;
  size_t end = closing(tokens, start + 1, "(", ")");
  std::string arguments = ",";
  for (size_t i = start + 2; i < end; i++) arguments += (tokens[i].space.empty() ? "" : " ") + tokens[i].text;
  for (size_t i = start; i <= end; i++) tokens[i].text = "";
  return arguments;
}

// Exports the kernel, and puts its description after its body.
void rewrite_kernel(Tokens &tokens, size_t at, Strings &kernels) {
  Declaration declaration(tokens, at);
  tokens[at].text = "__attribute__((visibility(\"default\"), noinline))";
  std::string bounds = take_launch_bounds(declaration), name;
  if (tokens[declaration.end].text != "{" || declaration.find("template") < declaration.end) return;
  for (size_t i = at + 1; i < declaration.end; i++) {
    if (tokens[i].text != "(") continue;
    if (tokens[i - 1].text != "__attribute__") name = tokens[i - 1].text;
    i = closing(tokens, i, "(", ")");
  }
  kernels.push_back(name);
  size_t brace = closing(tokens, declaration.end, "{", "}");
  std::string description = " extern \"C\" __attribute__((visibility(\"default\"))) const __sim::Kernel __sim_kernel_" +
                            name + " = __sim::describe<" + name + ">(" + name + bounds + ")";
  if (brace + 1 < tokens.size()) tokens.insert(tokens.begin() + brace + 1, {{"", description}, {"", ";"}});
}

} // namespace

std::string translate(std::string_view source, Strings &kernels) {
  Tokens tokens = tokenize(source);
  for (size_t at = 0; at < tokens.size(); at++) {
    if (tokens[at].text == "__shared__") rewrite_shared(tokens, at);
    if (tokens[at].text == "__grid_constant__") rewrite_grid_constant(tokens, at);
    if (tokens[at].text == "__global__") rewrite_kernel(tokens, at, kernels);
  }
  std::string result;
  for (const Token &token : tokens) result.append(token.space).append(token.text);
  return result;
}

} // namespace sim
