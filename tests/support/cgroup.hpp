#pragma once

#include <gtest/gtest.h>
#include <sys/stat.h>
#include <unistd.h>

#include <filesystem>
#include <fstream>
#include <functional>
#include <string>

#include "tests/support/wait.hpp"

namespace evring::test {

// A cgroup that can be frozen, as a scheduler does to suspend a job.
class FreezableCgroup {
 public:
  // Runs the test with one of each version that this process may make, and skips it if none.
  // Whatever the test puts in a cgroup must have ended by the time that it returns.
  static void with_each(const std::function<void(const FreezableCgroup&)>& test) {
    bool has_run = false;
    for (const FreezableCgroup& cgroup :
         {FreezableCgroup("", "cgroup.freeze", "1", "0"),
          FreezableCgroup("unified", "cgroup.freeze", "1", "0"),
          FreezableCgroup("freezer", "freezer.state", "FROZEN", "THAWED")}) {
      if (!exists(cgroup.folder_.parent_path() / "cgroup.procs") ||
          mkdir(cgroup.folder_.c_str(), 0755) != 0) {
        continue;
      }
      SCOPED_TRACE(cgroup.folder_);
      if (exists(cgroup.folder_ / cgroup.file_)) {
        has_run = true;
        test(cgroup);
      }
      EXPECT_TRUE(eventually([&] { return rmdir(cgroup.folder_.c_str()) == 0; }));
    }
    if (!has_run) {
      GTEST_SKIP() << "freezing needs a cgroup of its own";
    }
  }

  void add(pid_t process) const { put("cgroup.procs", std::to_string(process)); }
  void freeze() const { put(file_, on_); }
  void thaw() const { put(file_, off_); }

 private:
  FreezableCgroup(const std::string& mount, const char* file, const char* on, const char* off)
      : folder_("/sys/fs/cgroup/" + mount + "/evring-test-" + std::to_string(getpid())),
        file_(file),
        on_(on),
        off_(off) {}

  void put(const char* file, const std::string& value) const {
    EXPECT_TRUE(std::ofstream(folder_ / file, std::ios::in) << value << std::flush) << file;
  }

  std::filesystem::path folder_;
  const char* file_;
  const char* on_;
  const char* off_;
};

}  // namespace evring::test
