#include "io/file.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define fail_with_errno() ty_fail(TY_EIO, "%s", strerror(errno))

ty_status ty_file_open(int *descriptor, int64_t *size, const char *path) {
  *descriptor = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK); /* so that a pipe with no writer does not hang */
  if (*descriptor < 0) return fail_with_errno();
  struct stat about;
  ty_status status = fstat(*descriptor, &about) == 0 ? TY_OK : fail_with_errno();
  if (status == TY_OK && !S_ISREG(about.st_mode))
    status = ty_fail(TY_EIO, "expected a file, got %s", S_ISDIR(about.st_mode) ? "a folder" : "a pipe or a device");
  if (status == TY_OK)
    *size = about.st_size;
  else
    close(*descriptor);
  return status;
}

ty_status ty_file_read(void *out, int descriptor, int64_t offset, int64_t bytes) {
  for (int64_t done = 0; done < bytes;) {
    ssize_t got = pread(descriptor, (char *)out + done, (size_t)TY_MIN(bytes - done, 1 << 30), offset + done);
    if (got == 0) return ty_fail(TY_EIO, "the file was truncated while it was being read");
    if (got < 0 && errno != EINTR) return fail_with_errno();
    done += TY_MAX(got, 0);
  }
  return TY_OK;
}

ty_status ty_file_write(FILE *stream, const void *data, size_t bytes) {
  return bytes == 0 || fwrite(data, 1, bytes, stream) == bytes ? TY_OK : fail_with_errno();
}

/* Closes the stream, and returns the first failure. */
static ty_status close_after(ty_status status, FILE *stream) {
  return fclose(stream) != 0 && status == TY_OK ? fail_with_errno() : status;
}

/* The length of the path up to and with its last slash. */
static int folder_length(const char *path) {
  const char *slash = strrchr(path, '/');
  return slash ? (int)(slash - path) + 1 : 0;
}

/* The path that `path` leads to through links, which need not exist. */
static ty_status follow_links(char out[PATH_MAX], const char *path) {
  enum { MAX_LINKS = 40 };
  int folder = 0;
  char link[PATH_MAX];
  for (int i = 0; i < MAX_LINKS; i++) {
    if (snprintf(out + folder, (size_t)(PATH_MAX - folder), "%s", path) >= PATH_MAX - folder)
      return ty_fail(TY_EIO, "%s", strerror(ENAMETOOLONG));
    ssize_t length = readlink(out, link, sizeof link - 1);
    if (length < 0) return TY_OK;
    link[length] = '\0';
    folder = link[0] == '/' ? 0 : folder_length(out);
    path = link;
  }
  return ty_fail(TY_EIO, "%s", strerror(ELOOP));
}

/* Creates a file beside `path`. Not by mkstemp, whose files ignore the user's umask. */
static ty_status create_temporary(FILE **out, char *name, size_t size, const char *path) {
  enum { KEPT_OF_NAME = 200 }; /* leaves room for the suffix under NAME_MAX */
  for (unsigned attempt = 1;; attempt++) {
    (void)snprintf(name, size, "%.*s.%d-%u.tmp", folder_length(path) + KEPT_OF_NAME, path, (int)getpid(), attempt);
    *out = fopen(name, "wbxe");
    if (*out) return TY_OK;
    if (errno != EEXIST) return fail_with_errno();
  }
}

/* Makes a rename in the folder of `path` last. Some file systems cannot, and the file is whole either way. */
static void sync_folder(const char *path) {
  char folder[PATH_MAX + 1];
  (void)snprintf(folder, sizeof folder, "%.*s.", folder_length(path), path);
  int descriptor = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
  if (descriptor < 0) return;
  (void)fsync(descriptor);
  close(descriptor);
}

ty_status ty_file_replace(const char *path, ty_status (*produce)(FILE *stream, void *context), void *context) {
  FILE *stream;
  struct stat old;
  bool exists = stat(path, &old) == 0;
  if (exists && !S_ISREG(old.st_mode)) {
    stream = fopen(path, "wbe");
    return stream ? close_after(produce(stream, context), stream) : fail_with_errno();
  }
  if (exists && access(path, W_OK) != 0) return fail_with_errno(); /* a rename would not ask */

  char target[PATH_MAX], temporary[PATH_MAX + 32];
  TY_TRY(follow_links(target, path));
  TY_TRY(create_temporary(&stream, temporary, sizeof temporary, target));
  if (exists) (void)fchmod(fileno(stream), old.st_mode & 0777); /* some file systems have no permissions */
  ty_status status = produce(stream, context);
  if (status == TY_OK && (fflush(stream) != 0 || fsync(fileno(stream)) != 0)) status = fail_with_errno();
  status = close_after(status, stream);
  if (status == TY_OK && rename(temporary, target) != 0) status = fail_with_errno();
  if (status == TY_OK)
    sync_folder(target);
  else
    unlink(temporary);
  return status;
}
