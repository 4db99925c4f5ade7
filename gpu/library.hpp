#pragma once

#include <dlfcn.h>

#include <initializer_list>
#include <string>

#include "base/error.hpp"
#include "gpu/driver.hpp"

namespace evring::gpu {

// A vendor's shared library, which stays loaded.
class Library {
 public:
  // Converts to whichever function pointer it is assigned to.
  struct Symbol {
    void* address;

    template <class Function>
    operator Function*() const noexcept {
      return reinterpret_cast<Function*>(address);
    }
  };

  // Prefers the copy that the process has already, and then the earlier name.
  Library(std::initializer_list<const char*> names, Loading loading) : name_(*names.begin()) {
    for (const int only_if_loaded :
         {RTLD_NOLOAD, loading == Loading::kOnlyIfInUse ? RTLD_NOLOAD : 0}) {
      for (const char* name : names) {
        handle_ = dlopen(name, RTLD_NOW | only_if_loaded);
        if (handle_ != nullptr) {
          name_ = name;
          return;
        }
      }
    }
    const char* why = dlerror();
    base::fail(base::Code::kUnsupported, "cannot load ", name_, ": ",
               why != nullptr ? why : "it is not in use");
  }

  [[nodiscard]] Symbol optional(const char* symbol) const noexcept {
    return {dlsym(handle_, symbol)};
  }

  [[nodiscard]] Symbol operator[](const char* symbol) const {
    const Symbol found = optional(symbol);
    if (found.address == nullptr) {
      base::fail(base::Code::kUnsupported, name_, " is too old: it lacks ", symbol);
    }
    return found;
  }

 private:
  const char* name_;
  void* handle_ = nullptr;
};

}  // namespace evring::gpu
