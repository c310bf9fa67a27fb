/* Part n is offered to worker n, so that a range of memory stays in one core's cache from op to op. The caller does
   part 0, and then takes back each offer that still stands: a worker that is asleep or descheduled delays nobody. */
#include "base/pool.h"

#include "base/cpus.h"

#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdalign.h>
#include <stdatomic.h>
#include <time.h>

enum {
  CACHE_LINE = 64,
  POLLS = 64,         /* between two looks at the clock */
  GREEDY_NS = 30000,  /* a waiting thread keeps its core for this long, */
  AWAKE_NS = 1000000, /* and gives way to other threads until this has passed. Then it sleeps. */
};

/* A flag that one thread waits for. */
typedef struct {
  alignas(CACHE_LINE) atomic_bool raised;
  atomic_bool asleep;
  pthread_mutex_t lock;
  pthread_cond_t wake;
} flag;

typedef struct {
  ty_task *task;
  void *context;
  int64_t count;
  int parts;
} job;

static struct {
  atomic_int threads; /* 0 until it is first needed */
  atomic_bool chosen; /* by ty_set_threads */
  alignas(CACHE_LINE) atomic_bool busy;
  int workers; /* started so far; like `current`, it is written by whoever set `busy` */
  alignas(CACHE_LINE) job current;
  atomic_int unfinished; /* offered parts */
  flag finished;
  flag offers[TY_MAX_THREADS];
} pool;

static void flag_init(flag *self) {
  atomic_store(&self->raised, false);
  atomic_store(&self->asleep, false);
  pthread_mutex_init(&self->lock, NULL);
  pthread_cond_init(&self->wake, NULL);
}

static void flag_raise(flag *self) {
  atomic_store(&self->raised, true);
  if (!atomic_load(&self->asleep)) return;
  pthread_mutex_lock(&self->lock);
  atomic_store(&self->asleep, false);
  pthread_mutex_unlock(&self->lock);
  pthread_cond_signal(&self->wake);
}

/* Lowers the flag. True for the one thread that found it raised. */
static bool flag_take(flag *self) {
  return atomic_load_explicit(&self->raised, memory_order_relaxed) && atomic_exchange(&self->raised, false);
}

static int64_t nanoseconds(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return (int64_t)now.tv_sec * 1000000000 + now.tv_nsec;
}

static bool flag_poll(flag *self) {
  for (int i = 0; i < POLLS; i++) {
    if (flag_take(self)) return true;
#if defined(__x86_64__)
    __builtin_ia32_pause();
#elif defined(__aarch64__)
    __asm__ volatile("yield");
#endif
  }
  return false;
}

static void flag_sleep(flag *self) {
  pthread_mutex_lock(&self->lock);
  atomic_store(&self->asleep, true);
  while (atomic_load(&self->asleep) && !atomic_load(&self->raised)) pthread_cond_wait(&self->wake, &self->lock);
  atomic_store(&self->asleep, false);
  pthread_mutex_unlock(&self->lock);
}

/* Returns once this thread has taken the flag. One that wakes too late for an offer stays up for the next. */
static void flag_await(flag *self) {
  if (flag_poll(self)) return;
  for (int64_t start = nanoseconds(); !flag_poll(self);) {
    int64_t waited = nanoseconds() - start;
    if (waited > AWAKE_NS) {
      flag_sleep(self);
      start = nanoseconds();
    } else if (waited > GREEDY_NS) {
      sched_yield();
    }
  }
}

static void run_part(const job *work, int part) {
  int64_t size = work->count / work->parts, extra = work->count % work->parts;
  int64_t begin = part * size + TY_MIN(part, extra), end = begin + size + (part < extra);
  if (begin < end) work->task(work->context, begin, end, part);
}

/* True if it was the last of the offered parts to finish. */
static bool run_offered_part(int part) {
  run_part(&pool.current, part);
  return atomic_fetch_sub(&pool.unfinished, 1) == 1;
}

static void *serve(void *offer) {
  for (;;) {
    flag_await(offer);
    if (run_offered_part((int)((flag *)offer - pool.offers))) flag_raise(&pool.finished);
  }
  return NULL;
}

/* Starts as many as the system allows. They inherit a mask that leaves every signal to the host's threads. */
static void start_workers(int wanted) {
  if (pool.workers == 0) flag_init(&pool.finished);
  sigset_t all, before;
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, &before);
  for (; pool.workers < wanted; pool.workers++) {
    flag *offer = &pool.offers[pool.workers + 1];
    flag_init(offer);
    pthread_t thread = {0};
    if (pthread_create(&thread, NULL, serve, offer) != 0) break;
    pthread_detach(thread);
  }
  pthread_sigmask(SIG_SETMASK, &before, NULL);
}

static void forget_workers(void) {
  pool.workers = 0;
  atomic_store(&pool.busy, false);
}

__attribute__((constructor)) static void survive_fork(void) { pthread_atfork(NULL, NULL, forget_workers); }

static void share(job work) {
  int threads = ty_get_threads(), helpers = TY_MIN(work.parts, threads) - 1;
  if (pool.workers < helpers) start_workers(helpers);
  helpers = TY_MIN(helpers, pool.workers);
  pool.current = work;
  atomic_store_explicit(&pool.unfinished, helpers, memory_order_relaxed);
  for (int part = 1; part <= helpers; part++) flag_raise(&pool.offers[part]);

  run_part(&work, 0);
  for (int part = helpers + 1; part < work.parts; part++) run_part(&work, part);
  bool finished = helpers == 0;
  for (int part = helpers; part >= 1; part--)
    if (flag_take(&pool.offers[part])) finished = run_offered_part(part);
  if (!finished) flag_await(&pool.finished);
}

void ty_parallel_run(int64_t count, int parts, ty_task *task, void *context) {
  job work = {task, context, count, parts};
  if (parts > 1 && !atomic_exchange_explicit(&pool.busy, true, memory_order_acquire)) {
    share(work);
    atomic_store_explicit(&pool.busy, false, memory_order_release);
  } else {
    for (int part = 0; part < parts; part++) run_part(&work, part);
  }
}

int ty_parallel_parts(int64_t count, int64_t grain) {
  int64_t most = count / TY_MAX(grain, 1);
  if (most <= 1) return 1;
  int threads = ty_get_threads();
  return (int)TY_MIN(most, threads);
}

int ty_get_threads(void) {
  int threads = atomic_load_explicit(&pool.threads, memory_order_relaxed);
  if (threads) return threads;
  long wanted = ty_default_threads(1);
  atomic_compare_exchange_strong(&pool.threads, &threads, (int)TY_MIN(wanted, TY_MAX_THREADS));
  return atomic_load(&pool.threads);
}

ty_status ty_set_threads(int64_t count) {
  if (count < 1 || count > TY_MAX_THREADS)
    return ty_fail(TY_EVALUE, "expected from 1 to %d threads, got %" PRId64, TY_MAX_THREADS, count);
  atomic_store(&pool.threads, (int)count);
  atomic_store(&pool.chosen, true);
  return TY_OK;
}

void ty_share_threads(int64_t processes) {
  long wanted = ty_default_threads(TY_MAX(processes, 1));
  if (!atomic_load(&pool.chosen)) atomic_store(&pool.threads, (int)TY_MIN(wanted, TY_MAX_THREADS));
}
