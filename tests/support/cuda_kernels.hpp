// The test kernels, as PTX for the driver to compile. The simulated driver runs C++ twins.
//
// Each takes (Payload*, uint64 value), and runs as one block with a thread for each word.
#pragma once

#include <cstddef>

#include "tests/support/board.hpp"

namespace evring::test {

static_assert(offsetof(Payload, matches) == 2048 && offsetof(Payload, mismatches) == 2056);

inline constexpr const char* kKernelsPtx = R"ptx(
.version 7.0
.target sm_75
.address_size 64

.extern .func __assertfail(.param .b64 message, .param .b64 file, .param .b32 line,
                           .param .b64 function, .param .b64 char_size);

.global .align 1 .b8 planned[8] = {112, 108, 97, 110, 110, 101, 100, 0};

.visible .entry fill(.param .u64 payload_param, .param .u64 value_param)
{
  .reg .pred %is_next;
  .reg .u32 %thread;
  .reg .u64 %payload, %value, %word;

  ld.param.u64 %payload, [payload_param];
  ld.param.u64 %value, [value_param];
  cvta.to.global.u64 %payload, %payload;
  mov.u32 %thread, %tid.x;
  mad.wide.u32 %word, %thread, 8, %payload;
  setp.eq.s64 %is_next, %value, -1;
  @%is_next ld.volatile.global.u64 %value, [%word];
  @%is_next add.u64 %value, %value, 1;
  st.global.u64 [%word], %value;
  ret;
}

// One thread does the counting, as a GPU has no atomics on host memory.
.visible .entry check(.param .u64 payload_param, .param .u64 value_param)
{
  .reg .pred %is_next, %differs, %any_differs, %bystander;
  .reg .u32 %thread;
  .reg .u64 %payload, %value, %word, %seen, %counter, %count;

  ld.param.u64 %payload, [payload_param];
  ld.param.u64 %value, [value_param];
  cvta.to.global.u64 %payload, %payload;
  mov.u32 %thread, %tid.x;
  mad.wide.u32 %word, %thread, 8, %payload;
  setp.eq.s64 %is_next, %value, -1;
  @%is_next ld.volatile.global.u64 %value, [%payload+2048];
  @%is_next ld.volatile.global.u64 %count, [%payload+2056];
  @%is_next add.u64 %value, %value, %count;
  @%is_next add.u64 %value, %value, 1;
  ld.volatile.global.u64 %seen, [%word];
  setp.ne.u64 %differs, %seen, %value;
  bar.red.or.pred %any_differs, 0, %differs;
  setp.ne.u32 %bystander, %thread, 0;
  @%bystander ret;
  selp.u64 %counter, 2056, 2048, %any_differs;
  add.u64 %counter, %payload, %counter;
  ld.volatile.global.u64 %count, [%counter];
  add.u64 %count, %count, 1;
  st.volatile.global.u64 [%counter], %count;
  ret;
}

// assert(threadIdx.x != 0 || value != 0)
.visible .entry assert_nonzero(.param .u64 payload_param, .param .u64 value_param)
{
  .reg .pred %passes;
  .reg .u32 %thread;
  .reg .u64 %value, %text;

  ld.param.u64 %value, [value_param];
  mov.u32 %thread, %tid.x;
  setp.ne.u32 %passes, %thread, 0;
  setp.ne.or.u64 %passes, %value, 0, %passes;
  @%passes ret;
  mov.u64 %text, planned;
  cvta.global.u64 %text, %text;
  {
    .param .b64 message;
    .param .b64 file;
    .param .b32 line;
    .param .b64 function;
    .param .b64 char_size;
    st.param.b64 [message], %text;
    st.param.b64 [file], %text;
    st.param.b32 [line], 1;
    st.param.b64 [function], %text;
    st.param.b64 [char_size], 1;
    call __assertfail, (message, file, line, function, char_size);
  }
  ret;
}
)ptx";

}  // namespace evring::test
