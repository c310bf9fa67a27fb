/* The terminal while a line is being edited: its modes, its characters, and the signals that it sends. */
#ifndef TY_KEYBOARD_H
#define TY_KEYBOARD_H

#include <histedit.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>

enum { TY_KEYBOARD_SIGNALS = 3 };

typedef struct {
  EditLine *line;
  FILE *screen;
  bool escapes; /* the terminal understands escape sequences */
  bool interrupted;
  int peeked;      /* a byte that was read too soon, or -1 */
  int typed_ahead; /* how many of the next bytes came before the terminal was in raw mode */
  sigset_t mask;   /* from before ty_keyboard_take, as the actions are */
  struct sigaction actions[TY_KEYBOARD_SIGNALS];
} ty_keyboard;

/* Between these two, the terminal is in raw mode, and Ctrl-C, Ctrl-Z and a change of size come to ty_keyboard_read. */
void ty_keyboard_take(ty_keyboard *self);
void ty_keyboard_release(ty_keyboard *self);

/* Waits for a character. False at the end of the input, and from a Ctrl-C on, which sets `interrupted`. It reads no
   further than it must, so what follows a line is left for the code on that line. */
bool ty_keyboard_read(ty_keyboard *self, wchar_t *out);
/* The next byte if it has come already, else -1. */
int ty_keyboard_peek(ty_keyboard *self);

#endif
