#include "worker.h"

#include <pthread.h>
#include <signal.h>
#include <stdlib.h>

typedef struct entry {
  struct entry *next;
  ty_mpi_job job;
  void *held;
} entry;

static struct {
  pthread_mutex_t lock;
  pthread_cond_t changed;
  entry *first, *last;
  entry *current; /* the first that is not done */
  bool started, failed;
} worker = {.lock = PTHREAD_MUTEX_INITIALIZER, .changed = PTHREAD_COND_INITIALIZER};

static void *serve(void *unused) {
  pthread_mutex_lock(&worker.lock);
  for (;;) {
    while (!worker.current) pthread_cond_wait(&worker.changed, &worker.lock);
    const entry *taken = worker.current;
    bool failed = worker.failed;
    pthread_mutex_unlock(&worker.lock);
    failed = failed || !ty_mpi_run(&taken->job, true);
    pthread_mutex_lock(&worker.lock);
    worker.failed = failed;
    worker.current = taken->next;
    pthread_cond_broadcast(&worker.changed);
  }
  return unused;
}

/* The thread inherits a mask that leaves every signal to the host's threads. */
static bool start(void) {
  sigset_t all, before;
  pthread_t thread;
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, &before);
  bool started = pthread_create(&thread, NULL, serve, NULL) == 0;
  pthread_sigmask(SIG_SETMASK, &before, NULL);
  return started && pthread_detach(thread) == 0;
}

bool ty_worker_add(const ty_mpi_job *job, void *held) {
  worker.started = worker.started || start();
  entry *added = worker.started ? malloc(sizeof *added) : NULL;
  if (!added) return false;
  *added = (entry){NULL, *job, held};
  pthread_mutex_lock(&worker.lock);
  *(worker.first ? &worker.last->next : &worker.first) = added;
  worker.last = added;
  if (!worker.current) worker.current = added;
  pthread_cond_broadcast(&worker.changed);
  pthread_mutex_unlock(&worker.lock);
  return true;
}

bool ty_worker_wait(void (*release)(void *held)) {
  pthread_mutex_lock(&worker.lock);
  while (worker.current) pthread_cond_wait(&worker.changed, &worker.lock);
  entry *done = release ? worker.first : NULL;
  bool failed = worker.failed;
  if (done) worker.first = NULL;
  worker.failed = false;
  pthread_mutex_unlock(&worker.lock);
  while (done) {
    entry *next = done->next;
    release(done->held);
    free(done);
    done = next;
  }
  return !failed;
}
