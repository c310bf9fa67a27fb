#include "keyboard.h"

#include <errno.h>
#include <sys/ioctl.h>
#include <sys/select.h>
#include <unistd.h>
#include <wchar.h>

/* libedit's own handlers would send each of these on to the whole process group. */
enum { INTERRUPT, SUSPEND, RESIZE };
static const int signals[TY_KEYBOARD_SIGNALS] = {[INTERRUPT] = SIGINT, [SUSPEND] = SIGTSTP, [RESIZE] = SIGWINCH};
static volatile sig_atomic_t arrived[TY_KEYBOARD_SIGNALS];

static void on_signal(int number) {
  for (int i = 0; i < TY_KEYBOARD_SIGNALS; i++)
    if (signals[i] == number) arrived[i] = true;
}

static bool has_arrived(int which) {
  bool found = arrived[which];
  arrived[which] = false;
  return found;
}

static int waiting_bytes(void) {
  int count = 0;
  return ioctl(STDIN_FILENO, FIONREAD, &count) == 0 ? count : 0;
}

/* While this is on, the terminal puts what is pasted between two escape sequences. */
static void bracket_pastes(const ty_keyboard *self, bool on) {
  if (self->escapes) (void)fputs(on ? "\033[?2004h" : "\033[?2004l", self->screen);
  (void)fflush(self->screen);
}

/* The signals stay blocked except in pselect, so none is missed between looking for one and waiting. */
void ty_keyboard_take(ty_keyboard *self) {
  sigset_t blocked;
  sigemptyset(&blocked);
  for (int i = 0; i < TY_KEYBOARD_SIGNALS; i++) sigaddset(&blocked, signals[i]);
  pthread_sigmask(SIG_BLOCK, &blocked, &self->mask);
  for (int i = 0; i < TY_KEYBOARD_SIGNALS; i++) {
    arrived[i] = false;
    sigaction(signals[i], &(struct sigaction){.sa_handler = on_signal}, &self->actions[i]);
  }
  el_resize(self->line);
  el_set(self->line, EL_PREP_TERM, 1);
  self->interrupted = false;
  self->typed_ahead = waiting_bytes();
  bracket_pastes(self, true);
}

void ty_keyboard_release(ty_keyboard *self) {
  bracket_pastes(self, false);
  el_set(self->line, EL_PREP_TERM, 0);
  for (int i = 0; i < TY_KEYBOARD_SIGNALS; i++) sigaction(signals[i], &self->actions[i], NULL);
  pthread_sigmask(SIG_SETMASK, &self->mask, NULL);
}

static void suspend(ty_keyboard *self) {
  ty_keyboard_release(self);
  (void)raise(SIGTSTP);
  ty_keyboard_take(self);
  (void)fputc('\r', self->screen);
  el_set(self->line, EL_REFRESH);
}

static bool wait_for_byte(ty_keyboard *self) {
  for (;;) {
    if (has_arrived(INTERRUPT)) self->interrupted = true;
    if (self->interrupted) return false;
    if (has_arrived(SUSPEND)) suspend(self);
    if (has_arrived(RESIZE)) el_resize(self->line);
    fd_set inputs;
    FD_ZERO(&inputs);
    FD_SET(STDIN_FILENO, &inputs);
    (void)fflush(self->screen);
    int ready = pselect(STDIN_FILENO + 1, &inputs, NULL, NULL, NULL, &self->mask);
    if (ready < 0 && errno != EINTR) return false;
    if (ready < 0) continue;
    /* pselect delivers no signal if a byte is ready too. */
    sigset_t blocked;
    pthread_sigmask(SIG_SETMASK, &self->mask, &blocked);
    pthread_sigmask(SIG_SETMASK, &blocked, NULL);
    if (!arrived[INTERRUPT]) return true;
  }
}

static int next_byte(ty_keyboard *self) {
  int peeked = self->peeked;
  unsigned char byte = 0;
  self->peeked = -1;
  if (peeked >= 0) return peeked;
  if (!wait_for_byte(self) || read(STDIN_FILENO, &byte, 1) != 1) return -1;
  if (self->typed_ahead == 0) return byte;
  self->typed_ahead--;
  return byte ? byte : '\004'; /* a terminal that is not in raw mode stores Ctrl-D as a zero */
}

int ty_keyboard_peek(ty_keyboard *self) {
  if (self->peeked < 0 && waiting_bytes() > 0) self->peeked = next_byte(self);
  return self->peeked;
}

bool ty_keyboard_read(ty_keyboard *self, wchar_t *out) {
  mbstate_t partial = {0};
  for (int byte; (byte = next_byte(self)) >= 0;) {
    bool begins = mbsinit(&partial);
    size_t length = mbrtowc(out, &(char){(char)byte}, 1, &partial);
    if (length <= 1) return true;
    if (length == (size_t)-2) continue;
    /* A broken sequence is dropped, and the byte that broke it may start the next. */
    partial = (mbstate_t){0};
    if (!begins) self->peeked = byte;
  }
  return false;
}
