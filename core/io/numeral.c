#include "io/numeral.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_INT64_DIGITS = 19, GROUP_DIGITS = 3, MAX_EXPONENT = 100000 };

typedef struct {
  const char *at, *end;
} cursor;

static bool sees_digit(cursor c) { return c.at < c.end && (unsigned)(*c.at - '0') < 10; }

static bool take(cursor *c, const char *text) {
  size_t length = strlen(text);
  bool found = (size_t)(c->end - c->at) >= length && memcmp(c->at, text, length) == 0;
  if (found) c->at += length;
  return found;
}

/* True for a minus. */
static bool take_sign(cursor *c) { return !take(c, "+") && (take(c, "-") || take(c, "\u2212")); }

/* In any letter case. */
static bool rest_is(cursor c, const char *word) {
  for (; c.at < c.end && *word; c.at++, word++)
    if ((*c.at | 0x20) != *word) return false;
  return c.at == c.end && !*word;
}

/* Returns their number. */
static inline int take_digits(ty_numeral *out, cursor *c) {
  cursor next = *c;
  int count = out->count;
  uint64_t leading = out->leading;
  while (count == 0 && next.at < next.end && *next.at == '0') next.at++;
  for (; sees_digit(next); next.at++) {
    leading = leading * 10 + (uint64_t)(*next.at - '0');
    out->digits[count++] = *next.at;
  }
  int taken = (int)(next.at - c->at);
  out->count = count;
  out->leading = leading;
  *c = next;
  return taken;
}

/* Takes the groups after the first. False if one has not three digits. */
static bool take_groups(ty_numeral *out, cursor *c, char mark) {
  const char *separators[] = {
      mark == '.' ? "," : ".", " ", "'", "\u00A0", "\u202F", "\u2009", "\u2019", "\xA0", "\x92"};
  for (int i = 0; i < TY_COUNT(separators); i++) {
    const char *before = c->at;
    while (take(c, separators[i]))
      if (take_digits(out, c) != GROUP_DIGITS) return false;
    if (c->at != before) return true;
  }
  return false;
}

static bool take_exponent(ty_numeral *out, cursor *c) {
  bool negative = take_sign(c), found = sees_digit(*c);
  int exponent = 0;
  for (; sees_digit(*c); c->at++) exponent = TY_MIN(exponent * 10 + (*c->at - '0'), MAX_EXPONENT);
  out->exponent += negative ? -exponent : exponent;
  return found;
}

static bool parse_word(ty_numeral *out, cursor c, bool has_sign) {
  if (rest_is(c, "nan")) out->kind = TY_NUMERAL_NAN;
  if (rest_is(c, "inf") || rest_is(c, "infinity")) out->kind = TY_NUMERAL_INFINITE;
  if (out->kind != TY_NUMERAL_FINITE) return true;
  out->digits[0] = '1';
  out->leading = out->count = rest_is(c, "true");
  return !has_sign && (out->count || rest_is(c, "false"));
}

static bool sees_exponent(cursor c) { return c.at < c.end && (*c.at | 0x20) == 'e'; }

bool ty_numeral_parse(ty_numeral *out, const char *text, size_t length, char mark) {
  if (length == 0 || length > TY_MAX_NUMERAL_BYTES) return false;
  cursor c = {text, text + length};
  out->kind = TY_NUMERAL_FINITE;
  out->leading = out->count = out->exponent = 0;
  out->negative = !sees_digit(c) && take_sign(&c);
  out->whole = true;
  int digits = take_digits(out, &c);
  bool grouped = c.at < c.end && *c.at != mark && !sees_exponent(c);
  if (grouped && digits == 0) return parse_word(out, c, c.at != text);
  if (grouped && (digits > GROUP_DIGITS || digits != out->count || !take_groups(out, &c, mark))) return false;
  out->whole = c.at == c.end;
  if (c.at < c.end && *c.at == mark) {
    c.at++;
    out->exponent = -take_digits(out, &c);
    digits -= out->exponent;
  }
  if (!grouped && sees_exponent(c)) {
    c.at++;
    if (!take_exponent(out, &c)) return false;
  }
  return digits > 0 && c.at == c.end;
}

static double magnitude_of(ty_numeral *self) {
  static const double exact_powers[] = {1e0,  1e1,  1e2,  1e3,  1e4,  1e5,  1e6,  1e7,  1e8,  1e9,  1e10, 1e11,
                                        1e12, 1e13, 1e14, 1e15, 1e16, 1e17, 1e18, 1e19, 1e20, 1e21, 1e22};
  if (self->kind != TY_NUMERAL_FINITE) return self->kind == TY_NUMERAL_NAN ? NAN : INFINITY;
  if (self->count == 0) return 0;
  /* One operation on two exact numbers rounds once. */
  if (self->count <= MAX_INT64_DIGITS && self->leading <= (uint64_t)1 << 53 &&
      abs(self->exponent) < TY_COUNT(exact_powers)) {
    double digits = (double)self->leading, power = exact_powers[abs(self->exponent)];
    return self->exponent < 0 ? digits / power : digits * power;
  }
  /* With no decimal mark in the text, the locale has no say. */
  (void)snprintf(self->digits + self->count, sizeof self->digits - (size_t)self->count, "e%d", self->exponent);
  return strtod(self->digits, NULL);
}

double ty_numeral_real(ty_numeral *self) { return self->negative ? -magnitude_of(self) : magnitude_of(self); }

ty_integer_fit ty_numeral_integer(int64_t *out, const ty_numeral *self) {
  int places = self->count ? self->count + self->exponent : 0; /* before the decimal mark */
  for (int i = TY_MAX(places, 0); i < self->count; i++)
    if (self->digits[i] != '0') return TY_INTEGER_FRACTION;
  if (places > MAX_INT64_DIGITS) return TY_INTEGER_TOO_LARGE;
  uint64_t magnitude = 0;
  for (int i = 0; i < places; i++) magnitude = magnitude * 10 + (uint64_t)(i < self->count ? self->digits[i] - '0' : 0);
  if (magnitude > (uint64_t)INT64_MAX + self->negative) return TY_INTEGER_TOO_LARGE;
  *out = (int64_t)(self->negative ? -magnitude : magnitude);
  return TY_INTEGER_EXACT;
}
