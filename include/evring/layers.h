/* What channel/ needs from the library beyond the C ABI. This header is not installed, and its
 * functions are not exported. They report errors as those of evring.h do. */
#ifndef EVRING_LAYERS_H_
#define EVRING_LAYERS_H_

/* NOLINTBEGIN(modernize-*, readability-identifier-naming): this is C. */
#include <evring/evring.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Makes this the thread's last error. A break counts as told to the program. */
evring_status evring_raise(const evring_error* error);

/* evring_fence_peek(), but a failure's details become the last error. It tells nobody. */
evring_status evring_fence_inspect(evring_fence fence);

/* evring_wait_any(), but a failed record ends it with EVRING_OK, and tells nobody. */
evring_status evring_await_any(const evring_fence* fences, size_t count, int64_t timeout_ns);

/* A bell is an event that any process can record on, and be killed or stopped meanwhile, with no
 * harm to the others. Ringing completes the record that evring_bell_next() gave before. */
evring_status evring_bell_ring(evring_event* bell);
evring_status evring_bell_next(evring_event* bell, uint64_t* sequence);

/* An event that `evring list` and `evring why` leave out. */
evring_status evring_event_create_hidden(evring_event** event);

/* This process as others' errors show it. The text lasts until the thread's next call. */
evring_status evring_own_identity(evring_culprit* identity);

/* Whether the process `other` is `process` or one of its descendants. */
bool evring_is_or_started(int32_t process, int32_t other);

/* Sets the one function that exit() and evring_prepare_exit() call with the status. */
void evring_set_exit_hook(void (*hook)(int status));

/* A channel's memory (shm/buffer.hpp). Part 0 is on the host and sparse, and is named only once it
 * has been filled in. The others share its anchor, and are opened by their exact version. */
evring_status evring_control_create(uint64_t bytes, evring_buffer** control);
evring_status evring_control_set_name(evring_buffer* control, const char* name);
evring_status evring_control_open(const char* name, int64_t timeout_ns, evring_buffer** control);
evring_status evring_control_import(const void* handle, size_t size, evring_buffer** control);
evring_event* evring_control_anchor(evring_buffer* control);
evring_status evring_part_create(evring_buffer* control, uint32_t index, uint64_t version,
                                 uint64_t bytes, evring_device device, evring_buffer** part);
evring_status evring_part_open(evring_buffer* control, uint32_t index, uint64_t version,
                               evring_buffer** part);

/* This process's number for a GPU, whose driver it starts. */
evring_status evring_device_with_uuid(evring_backend kind, const unsigned char uuid[16],
                                      evring_device* device);

#ifdef __cplusplus
}
#endif
/* NOLINTEND(modernize-*, readability-identifier-naming) */

#endif /* EVRING_LAYERS_H_ */
