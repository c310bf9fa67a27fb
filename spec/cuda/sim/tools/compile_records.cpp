// Compiles the programs that ran on the stand-in with the real NVRTC. A warning is a failure.
//
// usage: compile_records RECORDS PASSED WORKERS LIMIT [FILE:KERNEL...]
//
// The folder PASSED remembers what has compiled. Beyond one program for each set of kernels, on each architecture, it
// stops at LIMIT compilations. Each KERNEL must be in a program that includes its FILE.
#include "program.hpp"

#include <algorithm>
#include <atomic>
#include <filesystem>
#include <map>
#include <nvrtc.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

using namespace sim;

namespace {

const char *const architectures[] = {"sm_80", "sm_90"};

struct Record {
  std::string path;
  Program program;
};

struct Job {
  const Record *record;
  std::string architecture, stamp;
  size_t turn; // 0 for a job that is never left out
  bool passed() const { return access(stamp.c_str(), F_OK) == 0; }
};

std::vector<Record> read_records(const std::string &folder) {
  std::vector<Record> records;
  std::error_code missing;
  for (auto &file : std::filesystem::directory_iterator(folder, missing))
    if (file.path().extension() == ".record") records.push_back({file.path(), from_record(read_file(file.path()))});
  std::sort(records.begin(), records.end(), [](const Record &a, const Record &b) { return a.path < b.path; });
  return records;
}

// The variants of the kernels take turns. Each comes once, for alternate architectures, before any comes again.
std::vector<Job> plan(const std::vector<Record> &records, const std::string &stamps) {
  int major, minor;
  nvrtcVersion(&major, &minor);
  std::string prefix = stamps + "/" + std::to_string(major) + "." + std::to_string(minor) + "-";
  std::map<std::pair<Strings, Strings>, size_t> variants;
  std::vector<Job> jobs;
  for (const Record &record : records) {
    size_t variant = variants[{record.program.kernels, record.program.header_names}]++;
    for (size_t i = 0; i < 2; i++) {
      std::string architecture = architectures[(variant + i) % 2];
      size_t turn = variant == 0 ? 0 : variant + i * records.size();
      jobs.push_back({&record, architecture, prefix + architecture + "-" + digest(to_record(record.program)), turn});
    }
  }
  std::stable_sort(jobs.begin(), jobs.end(), [](const Job &a, const Job &b) { return a.turn < b.turn; });
  return jobs;
}

std::vector<const char *> pointers(const Strings &strings) {
  std::vector<const char *> result;
  for (const std::string &text : strings) result.push_back(text.c_str());
  return result;
}

void compile(const Job &job) {
  const Program &program = job.record->program;
  Strings options = program.options;
  options.push_back("--gpu-architecture=" + job.architecture);
  nvrtcProgram unit = nullptr;
  nvrtcResult result = nvrtcCreateProgram(&unit, program.source.c_str(), program.name.c_str(), program.headers.size(),
                                          pointers(program.headers).data(), pointers(program.header_names).data());
  if (result == NVRTC_SUCCESS) result = nvrtcCompileProgram(unit, options.size(), pointers(options).data());
  size_t size = 1;
  nvrtcGetProgramLogSize(unit, &size);
  std::string log(size, 0);
  nvrtcGetProgramLog(unit, log.data());
  nvrtcDestroyProgram(&unit);
  if (result == NVRTC_SUCCESS && !log[0]) return write_file(job.stamp, "");
  printf("FAIL for %s (%s):\n%.600s\n%.2000s\n", job.architecture.c_str(), nvrtcGetErrorString(result),
         program.source.c_str(), log.c_str());
  fflush(stdout);
}

// In processes, so that no lock of NVRTC's is shared.
void compile_all(const std::vector<Job> &jobs, int workers) {
  void *shared = mmap(nullptr, sizeof(std::atomic_size_t), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  if (shared == MAP_FAILED) return perror("mmap");
  auto next = new (shared) std::atomic_size_t(0);
  for (int worker = 0; worker < workers; worker++) {
    if (fork() != 0) continue;
    for (size_t i; (i = (*next)++) < jobs.size();)
      if (!jobs[i].passed()) compile(jobs[i]);
    _exit(0);
  }
  for (int status; wait(&status) > 0;)
    if (status != 0) puts("FAIL: the compiler crashed");
}

bool is_recorded(const std::vector<Record> &records, const std::string &file_and_kernel) {
  size_t colon = file_and_kernel.rfind(':');
  auto has = [](const Strings &list, const std::string &text) { return std::count(list.begin(), list.end(), text); };
  return std::any_of(records.begin(), records.end(), [&](const Record &record) {
    return has(record.program.header_names, file_and_kernel.substr(0, colon)) &&
           has(record.program.kernels, file_and_kernel.substr(colon + 1));
  });
}

} // namespace

int main(int count, char **words) {
  if (count < 5) return 2;
  std::vector<Record> records = read_records(words[1]);
  std::vector<Job> jobs = plan(records, words[2]);
  size_t all = jobs.size(), limit = std::stoul(words[4]);
  while (jobs.size() > limit && jobs.back().turn > 0) jobs.pop_back();
  compile_all(jobs, std::stoi(words[3]));

  size_t passed = std::count_if(jobs.begin(), jobs.end(), [](const Job &job) { return job.passed(); });
  size_t failed = jobs.size() - passed;
  for (const std::string &kernel : Strings(words + 5, words + count)) {
    if (is_recorded(records, kernel)) continue;
    printf("FAIL: nothing has run the kernel %s on the stand-in\n", kernel.c_str());
    failed++;
  }
  printf("%zu programs; %zu of their %zu compilations were chosen\n", records.size(), jobs.size(), all);
  printf("%zu passed, %zu failed\n", passed, failed);
  return failed > 0 || passed == 0;
}
