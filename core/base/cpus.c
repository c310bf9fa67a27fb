#include "base/cpus.h"

#include "base/status.h"

#include <limits.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { LINE = 1024 };

/* OpenMP allows a list, one count for each level of nesting, of which the first applies. */
static long count_in_variable(const char *name) {
  const char *text = getenv(name);
  if (!text) return 0;
  char *end = NULL;
  long count = strtol(text, &end, 10);
  return *end == '\0' || *end == ',' ? count : 0;
}

static long allowed_processors(void) {
#ifdef CPU_COUNT
  cpu_set_t mask;
  if (sched_getaffinity(0, sizeof mask, &mask) == 0) return CPU_COUNT(&mask);
#endif
  return sysconf(_SC_NPROCESSORS_ONLN);
}

/* The integer that is word number `skipped` + 1 of a file, or 0. */
static long read_number(const char *root, const char *group, const char *name, int skipped) {
  char path[2 * LINE], line[LINE];
  (void)snprintf(path, sizeof path, "%s%s/%s", root, group, name);
  FILE *file = fopen(path, "re");
  if (!file) return 0;
  char *word = fgets(line, sizeof line, file);
  (void)fclose(file);
  for (int i = 0; word && i < skipped; i++) word = strchr(word + 1, ' ');
  return word ? strtol(word, NULL, 10) : 0;
}

/* The processors that one group's quota pays for, rounded up. `unified` is version 2 of the control groups. */
static long quota_of(const char *group, bool unified) {
  const char *root = unified ? "/sys/fs/cgroup" : "/sys/fs/cgroup/cpu";
  long quota = read_number(root, group, unified ? "cpu.max" : "cpu.cfs_quota_us", 0);
  if (quota <= 0) return LONG_MAX;
  long period = read_number(root, group, unified ? "cpu.max" : "cpu.cfs_period_us", unified);
  return period > 0 ? (quota - 1) / period + 1 : LONG_MAX;
}

/* Every group above the process's own limits it too. In a container only the root may be visible. */
static long tightest_quota(char *group, bool unified) {
  long least = quota_of(group, unified);
  for (char *slash = strrchr(group, '/'); slash; slash = strrchr(group, '/')) {
    *slash = '\0';
    long quota = quota_of(group, unified);
    least = TY_MIN(least, quota);
  }
  return least;
}

static long processors_in_quota(void) {
  long least = LONG_MAX;
  FILE *file = fopen("/proc/self/cgroup", "re");
  if (!file) return least;
  char line[LINE];
  while (fgets(line, sizeof line, file)) { /* "number:controllers:/group" */
    line[strcspn(line, "\n")] = '\0';
    char *group = strstr(line, ":/");
    bool unified = strncmp(line, "0::", 3) == 0;
    if (!group || !(unified || strstr(line, ":cpu,") || strstr(line, ":cpu:") || strstr(line, ",cpu:"))) continue;
    long quota = tightest_quota(group + 1, unified);
    least = TY_MIN(least, quota);
  }
  (void)fclose(file);
  return least;
}

long ty_default_threads(long processes) {
  long count = count_in_variable("TYCHO_NUM_THREADS");
  if (count < 1) count = count_in_variable("OMP_NUM_THREADS");
  if (count >= 1) return count;
  long allowed = allowed_processors(), quota = processors_in_quota();
  count = TY_MIN(allowed, quota) / processes;
  return TY_MAX(count, 1);
}
