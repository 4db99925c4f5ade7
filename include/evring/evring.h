/* evring: events shared between processes and devices. This header is the stable C ABI.
 *
 * Every function is thread-safe and may be used after fork(). One that can fail returns an
 * evring_status and leaves its outputs alone; evring_last_error() then says what went wrong.
 * Times are nanoseconds. Structs that start with `size` may grow at the end: start from their
 * EVRING_*_INIT value. A null options pointer means the defaults. */
#ifndef EVRING_EVRING_H_
#define EVRING_EVRING_H_

/* NOLINTBEGIN(modernize-*, readability-identifier-naming, performance-enum-size): this is C. */
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#if __has_attribute(noplt)
#define EVRING_API __attribute__((visibility("default"), noplt))
#else
#define EVRING_API __attribute__((visibility("default")))
#endif

/* A C caller may put any number into an enum. This lets C++ read it. */
#ifdef __cplusplus
#define EVRING_ENUM(name) enum name : uint32_t
#else
#define EVRING_ENUM(name) enum name
#endif

/* A timeout that never passes. */
#define EVRING_FOREVER INT64_MAX

/* Buffer sizes, each with its terminating zero. Text is UTF-8 without control characters. */
#define EVRING_NAME_SIZE 256
#define EVRING_LABEL_SIZE 64
#define EVRING_REASON_SIZE 256
#define EVRING_HANDLE_TEXT_SIZE 129

/* ---- Errors ---------------------------------------------------------------------------------- */

typedef EVRING_ENUM(evring_status){
    EVRING_OK = 0, EVRING_TIMEOUT = 1,
    /* The four ways in which an event breaks. */
    EVRING_PRODUCER_LOST = 2,   /* A process died with a record unfinished, or as last producer. */
    EVRING_PRODUCER_CLOSED = 3, /* The last producer closed the event or exited with status 0. */
    EVRING_ABORTED = 4,      /* An abort, a failed or dropped promise, or a passed break_after. */
    EVRING_DEVICE_ERROR = 5, /* A recorder's GPU context faulted or was destroyed. */

    EVRING_EXPIRED = 6, /* The event is gone, and the answer went with it. */
    EVRING_INVALID_HANDLE = 7,
    EVRING_WRONG_DOMAIN = 8, /* The handle is another user's or another daemon's. */
    EVRING_NOT_FOUND = 9, EVRING_ALREADY_EXISTS = 10, EVRING_NOT_READY = 11,
    EVRING_RING_FULL = 12, /* A host record or promise while the record 32 before it is pending. */
    EVRING_INVALID_ARGUMENT = 13, EVRING_UNSUPPORTED = 14, EVRING_PERMISSION_DENIED = 15,
    EVRING_QUOTA_EXCEEDED = 16,
    EVRING_UNAVAILABLE = 17, /* No daemon answered in time, or the system refused a resource. */

    EVRING_PEER_LOST = 18 /* A fifth way to break: the event's host has gone silent. */
} evring_status;

/* The process that an event's break is blamed on. */
typedef struct evring_culprit {
  int32_t pid;
  const char* command;
  const char* label;
} evring_culprit;

typedef struct evring_error {
  evring_status status;
  const char* message;
  /* Set where an event broke; zero and empty otherwise. */
  uint64_t sequence;
  evring_culprit culprit;
  const char* reason;
  const char* culprit_host; /* Empty unless the culprit is on another host. */
} evring_error;

/* This thread's latest failure. It stays valid until the thread's next one. */
EVRING_API const evring_error* evring_last_error(void);

/* "Timeout", "ProducerLost" and so on. */
EVRING_API const char* evring_status_name(evring_status status);

/* ---- Streams and devices --------------------------------------------------------------------- */

typedef EVRING_ENUM(evring_backend){EVRING_BACKEND_NONE = 0, EVRING_BACKEND_HOST = 1,
                                    EVRING_BACKEND_CUDA = 2, EVRING_BACKEND_HIP = 3} evring_backend;

/* Where a record or wait runs. `pointer` is the vendor's stream; the host has none. */
typedef struct evring_stream {
  evring_backend kind;
  void* pointer;
} evring_stream;

static inline evring_stream evring_host_stream(void) {
  const evring_stream stream = {EVRING_BACKEND_HOST, NULL};
  return stream;
}

/* A file that is compiled for per-thread default streams means its thread's own by stream 0. */
#if defined(HIP_API_PER_THREAD_DEFAULT_STREAM) || defined(__HIP_API_PER_THREAD_DEFAULT_STREAM__)
#define EVRING_HIP_DEFAULT_STREAM ((void*)2) /* hipStreamPerThread */
#else
#define EVRING_HIP_DEFAULT_STREAM NULL
#endif
#if defined(CUDA_API_PER_THREAD_DEFAULT_STREAM)
#define EVRING_CUDA_DEFAULT_STREAM ((void*)2) /* cudaStreamPerThread */
#else
#define EVRING_CUDA_DEFAULT_STREAM NULL
#endif

static inline evring_stream evring_hip_stream(void* pointer) {
  const evring_stream stream = {EVRING_BACKEND_HIP, pointer ? pointer : EVRING_HIP_DEFAULT_STREAM};
  return stream;
}

static inline evring_stream evring_cuda_stream(void* pointer) {
  const evring_stream stream = {EVRING_BACKEND_CUDA,
                                pointer ? pointer : EVRING_CUDA_DEFAULT_STREAM};
  return stream;
}

/* A GPU as this process numbers it. All zeros mean no device. */
typedef struct evring_device {
  evring_backend kind;
  int32_t ordinal;
} evring_device;

/* How many devices of a kind are usable: 0 with no driver or no back end. Creates no context. */
EVRING_API evring_status evring_device_count(evring_backend kind, int32_t* count);

/* Whether this process has a GPU context, so that a record on the host could complete before its
 * work has. It sees CUDA's primary contexts, the calling thread's, and any HIP runtime that has
 * started. It is quick, and loads and starts no driver. */
EVRING_API bool evring_has_gpu_context(void);

/* Blocks until the device has done all the work of this process's contexts on it. */
EVRING_API evring_status evring_device_synchronize(evring_device device);

/* Timed records and status words use small kernels, which are loaded on first use. Loading blocks
 * until the context is idle, so a program can do it early with this. */
EVRING_API evring_status evring_stream_prepare(evring_stream stream);

/* ---- Events ---------------------------------------------------------------------------------- */

typedef struct evring_event evring_event;

/* Names an event or a fence to another process. */
typedef struct evring_handle {
  unsigned char bytes[64];
} evring_handle;

typedef EVRING_ENUM(evring_wait_policy){
    EVRING_WAIT_DEFAULT = 0,  /* Adaptive when creating; the creator's choice when opening. */
    EVRING_WAIT_ADAPTIVE = 1, /* Spin briefly, then sleep. */
    EVRING_WAIT_BLOCKING = 2, /* Sleep at once. */
    EVRING_WAIT_SPIN = 3      /* Never sleep. */
} evring_wait_policy;

/* Declare the caller a producer: see evring_event_declare_producer(). */
#define EVRING_EVENT_PRODUCER 0x1U
/* The other flags are the creator's, and travel with the handle. */
/* Each record gets a timestamp, for evring_fence_elapsed(). */
#define EVRING_EVENT_TIMED 0x2U
/* Records and stream waits may be captured in a CUDA graph. Each replay of a captured record makes
 * the next record, so capturing one declares the caller a producer and yields sequence 0. The first
 * replay of a captured wait is for the fence's record (record 1 for evring_event_wait()), and each
 * later one for the next. Once a record has been captured, "the latest record" would lag behind the
 * graph's launches, so the calls that bind to it are EVRING_UNSUPPORTED: name a sequence. */
#define EVRING_EVENT_EXTERNAL 0x4U
/* For this process alone: the event can have no name, and cannot be exported. */
#define EVRING_EVENT_LOCAL 0x8U
/* For evring_event_open() alone: create the event if there is none of that name. */
#define EVRING_EVENT_CREATE 0x10U
/* Only in evring_event_info: it stands for an event of another host, and cannot be recorded on. The
 * calls that bind to its latest record first ask that host, and so can block. */
#define EVRING_EVENT_REMOTE 0x20U

typedef struct evring_event_options {
  uint32_t size;
  uint32_t flags;
  evring_wait_policy wait_policy;
  /* The GPU on whose streams this evring_event records. With none, its first stream record
   * decides. Waits and host records are free of it, and so are the event's other holders. */
  evring_device device;
  /* The rest apply to creation only, and may be null. */
  const char* name;  /* Taken while the event is held and unbroken. */
  const char* group; /* Events of one group break together. */
  const char* label; /* Shown beside the event; need not be unique. */
} evring_event_options;

#define EVRING_EVENT_OPTIONS_INIT \
  {sizeof(evring_event_options), 0, EVRING_WAIT_DEFAULT, {EVRING_BACKEND_NONE, 0}, NULL, NULL, NULL}

EVRING_API evring_status evring_event_create(const evring_event_options* options,
                                             evring_event** event);

/* Opens a named event, waiting up to `timeout_ns` for the name to appear (EVRING_NOT_FOUND). */
EVRING_API evring_status evring_event_open(const char* name, int64_t timeout_ns,
                                           const evring_event_options* options,
                                           evring_event** event);

/* Calls `visit` with the name of each event of the domain that starts with `prefix`. */
EVRING_API evring_status evring_list_events(const char* prefix,
                                            void (*visit)(const char* name, void* argument),
                                            void* argument);

/* Opens a handle. If the event is gone and all its records completed, the result is a finished
 * event: complete for ever, and EVRING_EXPIRED to whoever records on it. */
EVRING_API evring_status evring_event_import(const void* handle, size_t size,
                                             const evring_event_options* options,
                                             evring_event** event);

EVRING_API evring_status evring_event_export(evring_event* event, evring_handle* handle);

/* Ends the producer role and gives up the reference that create, open or import returned.
 * Never blocks; pending records go on. Null is ignored. */
EVRING_API void evring_event_close(evring_event* event);

/* The same for a caller that is failing: as the last producer it counts as lost, not as closed. */
EVRING_API void evring_event_abandon(evring_event* event);

/* Further references, for fences that outlive the close. */
EVRING_API void evring_event_retain(evring_event* event);
EVRING_API void evring_event_release(evring_event* event);

/* Makes the next record: on the host it completes at once, on a stream after the work before it.
 * If `expected` is not 0, it must be the sequence that the record gets. `sequence` may be null. */
EVRING_API evring_status evring_event_record(evring_event* event, evring_stream stream,
                                             uint64_t expected, uint64_t* sequence);

/* The sequence of the latest record; 0 if there is none. */
EVRING_API evring_status evring_event_latest(evring_event* event, uint64_t* sequence);

/* These three bind to the latest record. An event never recorded is complete. The wait is an
 * evring_fence_wait(), whose fence the caller holds only if `sequence` is not null. */
EVRING_API evring_status evring_event_query(evring_event* event, bool* completed);
EVRING_API evring_status evring_event_synchronize(evring_event* event, int64_t timeout_ns);
EVRING_API evring_status evring_event_wait(evring_event* event, evring_stream stream,
                                           uint64_t* sequence);

/* Once the last producer has died or closed and its records have finished, the event breaks, so
 * that nobody waits for records that will never come. */
EVRING_API evring_status evring_event_declare_producer(evring_event* event);

/* Counts the process `pid` as a producer from now on, so that its end breaks the event even if it
 * never gets as far as opening it. The caller stands in for it until it declares itself. */
EVRING_API evring_status evring_event_expect_producer(evring_event* event, int32_t pid);

/* Breaks the event and its group. Returns once that has happened, or after a second if the daemon
 * is away; it then happens when the daemon is back. `reason` may be null. */
EVRING_API evring_status evring_event_abort(evring_event* event, const char* reason);

/* Replaces the label that `evring list` and `evring why` show, for all holders. */
EVRING_API evring_status evring_event_set_label(evring_event* event, const char* label);

typedef struct evring_event_info {
  uint32_t size;
  evring_status broken; /* EVRING_OK, or why the event broke. */
  uint64_t sequence;
  evring_wait_policy wait_policy;
  uint32_t flags; /* EVRING_EVENT_*. */
  bool finished;
  /* This holder's device, else the event's first. The ordinal is -1 if it is not visible here. */
  evring_device device;
  unsigned char device_uuid[16];
  char name[EVRING_NAME_SIZE];
  char group[EVRING_LABEL_SIZE];
  char label[EVRING_LABEL_SIZE];
} evring_event_info;

/* The caller sets `info->size`. */
EVRING_API evring_status evring_event_get_info(evring_event* event, evring_event_info* info);

/* ---- Fences ---------------------------------------------------------------------------------- */

/* One record of one event, made yet or not. It borrows `event`. Sequence 0 is always complete. */
typedef struct evring_fence {
  evring_event* event;
  uint64_t sequence;
} evring_fence;

/* Enqueue the wait at once, even if the record has not been made. With EVRING_NO_WAIT_AHEAD=1 in
 * the environment the host blocks instead, for up to `break_after_ns`, which tests a program for
 * deadlocks. */
#define EVRING_WAIT_AHEAD 0x1U
/* The caller will find out by itself whether the record failed: see evring_fence_wait(). */
#define EVRING_WAIT_CHECKED 0x2U

/* This very value stands for the default deadline, which hurts no bystander. It is for a wait ahead
 * alone, and breaks the event only if the record has not been made after 600 s and nobody is left
 * to make it: no producer, and no holder but those that wait ahead. */
#define EVRING_DEFAULT_BREAK_AFTER_NS INT64_C(600000000000)

typedef struct evring_wait_options {
  uint32_t size;
  uint32_t flags;
  /* How long the host may block. */
  int64_t timeout_ns;
  /* The wait breaks the event if its record, made or not, has not completed after this long. */
  int64_t break_after_ns;
  /* If set, a word that the stream's device can write (for the host, any word). Behind the wait it
   * becomes 0 if the record completed and 1 if not, so that kernels can skip their work. */
  uint32_t* status;
} evring_wait_options;

#define EVRING_WAIT_OPTIONS_INIT \
  {sizeof(evring_wait_options), 0, EVRING_FOREVER, EVRING_DEFAULT_BREAK_AFTER_NS, NULL}

/* A failed record is an error, never `completed`. */
EVRING_API evring_status evring_fence_query(evring_fence fence, bool* completed);
EVRING_API evring_status evring_fence_synchronize(evring_fence fence, int64_t timeout_ns);

/* Makes a stream wait for the record, first blocking the host until the record has been made.
 * A record that has failed already is an error, and nothing is enqueued.
 *
 * If it fails later, so does each record behind the wait on that stream, until a call has returned
 * that failure to the program. The work behind the wait runs only if the program has taken charge:
 * it has had that error, holds the fence, or gave a status word or EVRING_WAIT_CHECKED. Otherwise
 * the library prints the culprit and fails the GPU context, or else ends the process.
 *
 * The caller holds the fence until it drops it or gives up the event's last reference, and must
 * have queried it by then. An exit with a failed fence unqueried has a status other than 0. */
EVRING_API evring_status evring_fence_wait(evring_fence fence, evring_stream stream,
                                           const evring_wait_options* options);

/* Says that the caller will not query the fence of one of its stream waits. It is needless once the
 * record has completed, and ignores a null event. If the record has failed and the stream has gone
 * on, it stops the GPU's work before it returns. */
EVRING_API void evring_fence_drop(evring_fence fence);

/* The caller owns `fence->event` after an import, and closes it. */
EVRING_API evring_status evring_fence_export(evring_fence fence, evring_handle* handle);
EVRING_API evring_status evring_fence_import(const void* handle, size_t size, evring_fence* fence);

typedef struct evring_elapsed {
  int64_t ns;
  /* How wrong `ns` can be because the records are on different clocks; 0 on one GPU or the host. */
  int64_t error_ns;
} evring_elapsed;

/* The time from one record to another, of any processes and devices. The errors are
 * EVRING_UNSUPPORTED for an untimed event, EVRING_INVALID_ARGUMENT for a record not made,
 * EVRING_NOT_READY for a pending one, and EVRING_EXPIRED once the record 32 later has replaced it.
 */
EVRING_API evring_status evring_fence_elapsed(evring_fence start, evring_fence end,
                                              evring_elapsed* elapsed);

/* ---- Many at once ---------------------------------------------------------------------------- */

/* Block until all the records have completed, or one of them. A failed record ends either call with
 * its error. `index`, which may be null, gets the record that decided, also on such an error. */
EVRING_API evring_status evring_wait_all(const evring_fence* fences, size_t count,
                                         int64_t timeout_ns, size_t* index);
EVRING_API evring_status evring_wait_any(const evring_fence* fences, size_t count,
                                         int64_t timeout_ns, size_t* index);

/* Records different events in one call to the driver. If some are broken or full, the rest are
 * still recorded and the first error is returned; after any other error none is.
 * `sequences`, which may be null, gets 0 for those that refused.
 */
EVRING_API evring_status evring_stream_record_all(evring_event* const* events, size_t count,
                                                  evring_stream stream, uint64_t* sequences);

/* evring_fence_wait() for many in one call to the driver. A status word tells whether any failed.
 */
EVRING_API evring_status evring_stream_wait_all(const evring_fence* fences, size_t count,
                                                evring_stream stream,
                                                const evring_wait_options* options);

/* Calls `callback` once, on a thread of the library, when the record has completed (EVRING_OK) or
 * failed; evring_last_error() then has the details. Callbacks run one at a time: keep them short.
 */
typedef void (*evring_callback)(evring_status status, void* argument);
EVRING_API evring_status evring_fence_on_done(evring_fence fence, evring_callback callback,
                                              void* argument);

/* Brings any number of fences into an event loop through one descriptor. It is not inherited. */
typedef struct evring_poller evring_poller;

typedef struct evring_completion {
  uint64_t tag;
  evring_status status; /* EVRING_OK, or why the record failed. */
} evring_completion;

EVRING_API evring_status evring_poller_create(evring_poller** poller);
EVRING_API void evring_poller_destroy(evring_poller* poller);

/* Readable while there are completions to take. Do not read or close it. */
EVRING_API int evring_poller_fd(const evring_poller* poller);

/* The fence yields one completion, with this tag, unless the tag is removed first. */
EVRING_API evring_status evring_poller_add(evring_poller* poller, evring_fence fence, uint64_t tag);
EVRING_API evring_status evring_poller_remove(evring_poller* poller, uint64_t tag);

/* Never blocks. */
EVRING_API evring_status evring_poller_take(evring_poller* poller, evring_completion* completions,
                                            size_t capacity, size_t* count);

/* A poller for a thread that waits for nothing else. That thread watches the fences itself, so it
 * learns of a GPU's record sooner than a descriptor could wake it. It has no descriptor, and
 * completions arrive only during evring_poller_wait(). */
EVRING_API evring_status evring_poller_create_blocking(evring_poller** poller);

/* Blocks until there are completions to take, or until evring_poller_wake(). One thread at a time
 * may wait. A wake that comes first ends the next wait. */
EVRING_API evring_status evring_poller_wait(evring_poller* poller);
EVRING_API evring_status evring_poller_wake(evring_poller* poller);

/* ---- Promises -------------------------------------------------------------------------------- */

/* A record that host code begins now and completes later. */
typedef struct evring_promise evring_promise;

/* `expected` is as for evring_event_record(). */
EVRING_API evring_status evring_event_begin(evring_event* event, uint64_t expected,
                                            evring_promise** promise);

/* The fence borrows from the promise. */
EVRING_API evring_fence evring_promise_fence(const evring_promise* promise);

/* Each of these three frees the promise, whatever it returns. Failing is evring_event_abort();
 * dropping is the same without waiting. Completing reports a break that came first. */
EVRING_API evring_status evring_promise_complete(evring_promise* promise);
EVRING_API evring_status evring_promise_fail(evring_promise* promise, const char* reason);
EVRING_API void evring_promise_drop(evring_promise* promise);

/* ---- Pools ----------------------------------------------------------------------------------- */

/* Hands out events for one record each, and keeps those that come back on a free list per device.
 */
typedef struct evring_pool evring_pool;
typedef struct evring_pooled evring_pooled;

typedef struct evring_pool_options {
  uint32_t size;
  uint32_t flags; /* For its events: EVRING_EVENT_TIMED and EVRING_EVENT_LOCAL. */
  evring_wait_policy wait_policy;
  uint32_t no_reuse; /* If not 0, events that come back are closed. */
} evring_pool_options;

#define EVRING_POOL_OPTIONS_INIT {sizeof(evring_pool_options), 0, EVRING_WAIT_DEFAULT, 0}

EVRING_API evring_status evring_pool_create(const evring_pool_options* options, evring_pool** pool);

/* Events that are still out stay usable. Null and the process-wide pool are ignored. */
EVRING_API void evring_pool_destroy(evring_pool* pool);

/* The process-wide pool, with the default options. */
EVRING_API evring_pool* evring_pool_instance(void);

/* The first phase: an event that has never been recorded, with a handle that no event has had, and
 * with all that a record on `stream` needs. */
EVRING_API evring_status evring_pool_acquire(evring_pool* pool, evring_stream stream,
                                             evring_pooled** pooled);

/* The second phase, which cannot fail for lack of events. */
EVRING_API evring_status evring_pooled_record(evring_pooled* pooled, evring_stream stream);

/* Both phases in one call. */
EVRING_API evring_status evring_pool_record(evring_pool* pool, evring_stream stream,
                                            evring_pooled** pooled);

/* The fence of that record, borrowed from `pooled`. */
EVRING_API evring_fence evring_pooled_fence(const evring_pooled* pooled);

/* Counts the pool's records from 1, in the order in which they were enqueued; 0 before the record.
 */
EVRING_API uint64_t evring_pooled_order(const evring_pooled* pooled);

/* Gives the event back. Waits on it, and fences that were retained, are unaffected. */
EVRING_API void evring_pooled_release(evring_pooled* pooled);

/* The free events of one device; of the host for EVRING_BACKEND_HOST; of all for no device. */
EVRING_API evring_status evring_pool_count_free(evring_pool* pool, evring_device device,
                                                size_t* count);

/* ---- Buffers --------------------------------------------------------------------------------- */

/* Memory that processes share, on the host or on a GPU. It outlives its creator, and is freed when
 * its last holder has closed it or died. Buffers, channels and events have one space of names. */
typedef struct evring_buffer evring_buffer;

typedef struct evring_buffer_options {
  uint32_t size;
  uint32_t flags;       /* None yet. */
  uint64_t bytes;       /* From 1 to 2^40. Host memory starts as zeros. */
  evring_device device; /* With none, the host. */
  const char* name;     /* May be null. */
} evring_buffer_options;

#define EVRING_BUFFER_OPTIONS_INIT \
  {sizeof(evring_buffer_options), 0, 0, {EVRING_BACKEND_NONE, 0}, NULL}

EVRING_API evring_status evring_buffer_create(const evring_buffer_options* options,
                                              evring_buffer** buffer);

/* As for events. The handle of a buffer that has been freed is EVRING_EXPIRED. */
EVRING_API evring_status evring_buffer_open(const char* name, int64_t timeout_ns,
                                            evring_buffer** buffer);
EVRING_API evring_status evring_buffer_import(const void* handle, size_t size,
                                              evring_buffer** buffer);
EVRING_API evring_status evring_buffer_export(evring_buffer* buffer, evring_handle* handle);

/* The memory's address, which never changes. A GPU's stream gets the use of it: host memory is
 * pinned, and another GPU's is opened to the stream's. Only this call needs the GPU's driver. */
EVRING_API evring_status evring_buffer_map(evring_buffer* buffer, evring_stream stream,
                                           void** address);

/* Each retain needs one more close. Closing never blocks, and the address stays valid for the GPU
 * work that has been enqueued. Null is ignored. */
EVRING_API void evring_buffer_retain(evring_buffer* buffer);
EVRING_API void evring_buffer_close(evring_buffer* buffer);

typedef struct evring_buffer_info {
  uint32_t size;
  evring_device
      device; /* A GPU's ordinal is -1 until its driver has started, or if it is hidden. */
  unsigned char device_uuid[16];
  uint64_t bytes;
  char name[EVRING_NAME_SIZE];
} evring_buffer_info;

/* The caller sets `info->size`. */
EVRING_API evring_status evring_buffer_get_info(evring_buffer* buffer, evring_buffer_info* info);

/* Copies between any two kinds of memory, after the stream's earlier work. With `blocks`, it
 * returns only when that is done. The host's stream can copy only host memory. */
EVRING_API evring_status evring_stream_copy(evring_stream stream, void* to, const void* from,
                                            size_t bytes, bool blocks);

/* ---- Channels -------------------------------------------------------------------------------- */

/* Hands messages from any number of writers to any number of readers, through slots of shared
 * memory. Each evring_channel becomes one writer with its first write, and one reader with its
 * first read. In a forked child it starts as neither. */
typedef struct evring_channel evring_channel;

typedef EVRING_ENUM(evring_channel_mode){
    EVRING_CHANNEL_QUEUE = 0,     /* A message goes to one reader. */
    EVRING_CHANNEL_BROADCAST = 1, /* To each that had joined when it was committed. */
    EVRING_CHANNEL_LATEST = 2     /* A reader gets the newest, if it has not had that one yet. */
} evring_channel_mode;

typedef struct evring_channel_options {
  uint32_t size;
  uint32_t flags; /* None yet. */
  evring_channel_mode mode;
  uint32_t slots;       /* From 1 to 1,024. A `latest` channel gets at least 2. */
  uint64_t slot_bytes;  /* All the slots together have at most 2^40. */
  evring_device device; /* With none, the host. */
  const char* name;     /* May be null. */
} evring_channel_options;

#define EVRING_CHANNEL_OPTIONS_INIT                                       \
  {sizeof(evring_channel_options), 0,   EVRING_CHANNEL_QUEUE, 4, 1 << 20, \
   {EVRING_BACKEND_NONE, 0},       NULL}

EVRING_API evring_status evring_channel_create(const evring_channel_options* options,
                                               evring_channel** channel);
EVRING_API evring_status evring_channel_open(const char* name, int64_t timeout_ns,
                                             evring_channel** channel);
EVRING_API evring_status evring_channel_import(const void* handle, size_t size,
                                               evring_channel** channel);
EVRING_API evring_status evring_channel_export(evring_channel* channel, evring_handle* handle);

/* Gives up the reference that create, open or import returned, and ends the calls that are blocked.
 * The writer and the reader leave once their slots are back. After an abandon they count as lost.
 */
EVRING_API void evring_channel_close(evring_channel* channel);
EVRING_API void evring_channel_abandon(evring_channel* channel);

/* Further references, for calls that another thread's close may overtake. */
EVRING_API void evring_channel_retain(evring_channel* channel);
EVRING_API void evring_channel_release(evring_channel* channel);

/* Counts the process as a writer from now on, so that its end is told even if it never writes. */
EVRING_API evring_status evring_channel_expect_producer(evring_channel* channel, int32_t pid);

typedef struct evring_channel_info {
  uint32_t size;
  evring_channel_mode mode;
  uint32_t slots;
  evring_device device; /* As for a buffer. */
  uint64_t slot_bytes;
  uint64_t sequence; /* Of the latest message; 0 if there is none. */
  uint32_t writers;  /* With those that are expected. */
  uint32_t readers;
  char name[EVRING_NAME_SIZE];
} evring_channel_info;

EVRING_API evring_status evring_channel_get_info(evring_channel* channel,
                                                 evring_channel_info* info);

#define EVRING_NOTE_SIZE 262144

/* The host waits until the writer's GPU has finished the message, so it cannot turn out to have
 * failed. A reader can ask for this in its options, and a writer in its slot's flags. It is always
 * so for a read on the host's stream, and for a channel in host memory. */
#define EVRING_SLOT_FINISHED 0x1U

/* One message. A writer may set `size`, `note_size` and `flags` before it commits. */
typedef struct evring_slot {
  void* data; /* On the channel's device. */
  uint64_t size;
  void* note; /* Up to EVRING_NOTE_SIZE bytes that the host can read at once. */
  uint32_t note_size;
  uint32_t flags;
  uint64_t sequence; /* Messages are numbered from 1. A writer's slot has 0. */
  evring_device device;
  evring_buffer* memory; /* Borrowed. Retaining it keeps `data` mapped. */
} evring_slot;

typedef struct evring_slot_options {
  uint32_t size;
  uint32_t flags;
  int64_t timeout_ns;
  evring_stream stream; /* Where the caller will work on the slot. */
  /* With a poller, a call that would block is EVRING_NOT_READY. The poller yields the tag, at least
   * once, when it is worth calling again. Remove the tag then. */
  evring_poller* poller;
  uint64_t tag;
} evring_slot_options;

#define EVRING_SLOT_OPTIONS_INIT \
  {sizeof(evring_slot_options), 0, EVRING_FOREVER, {EVRING_BACKEND_HOST, NULL}, NULL, 0}

/* Waits for a free slot. If a queue is full and its last reader has left, the error names that
 * reader. After EVRING_PRODUCER_LOST, the next call waits for a replacement. */
EVRING_API evring_status evring_channel_write(evring_channel* channel,
                                              const evring_slot_options* options,
                                              evring_slot** slot);

/* Waits for a message, and makes the stream wait for the writer's GPU, as evring_event_wait() does.
 *
 * Each reader gets EVRING_PRODUCER_LOST once for a writer's death, after the messages that it
 * finished, and can then read on. If an error has a sequence, it is that of the first message that
 * the failure may have spoilt; a death spoils that writer's later ones too. When all writers have
 * left, the last of them by closing, and no message remains, the result is
 * EVRING_PRODUCER_CLOSED. */
EVRING_API evring_status evring_channel_read(evring_channel* channel,
                                             const evring_slot_options* options,
                                             evring_slot** slot);

/* Lets a further stream work on the slot, as if the options had named it. */
EVRING_API evring_status evring_slot_use(evring_slot* slot, evring_stream stream);

/* These two free the slot, whatever they return. The caller's use of the data ends after the work
 * that is on `stream`. Releasing a writer's slot withdraws its message. `sequence` may be null. */
EVRING_API evring_status evring_slot_commit(evring_slot* slot, evring_stream stream,
                                            uint64_t* sequence);
EVRING_API evring_status evring_slot_release(evring_slot* slot, evring_stream stream);

/* ---- Handles as text ------------------------------------------------------------------------- */

EVRING_API evring_status evring_handle_to_text(const evring_handle* handle,
                                               char text[EVRING_HANDLE_TEXT_SIZE]);
EVRING_API evring_status evring_handle_from_text(const char* text, evring_handle* handle);

/* ---- The process ----------------------------------------------------------------------------- */

EVRING_API const char* evring_version(void);

/* Attaches now instead of at the first event, starting the embedded daemon if need be. */
EVRING_API evring_status evring_attach(void);

/* The socket of the daemon that this process uses or would use. Starts nothing. */
EVRING_API evring_status evring_socket_path(char* path, size_t size);

/* Names this process in other processes' errors: "rank 3". The default is $EVRING_LABEL. */
EVRING_API evring_status evring_set_label(const char* label);

/* Waits until this process's pending stream records have completed or failed. A normal exit does
 * so for up to 5 s. */
EVRING_API evring_status evring_flush(int64_t timeout_ns);

/* ---- For language bindings ------------------------------------------------------------------- */

/* For a process that is about to call _exit(): does what exit(status) would. It flushes, and with
 * status 0 the events of which this process is the last producer count as closed, not as lost. The
 * last status counts. With status 0 and a failed wait unchecked, it ends the process with 1. */
EVRING_API void evring_prepare_exit(int status);

/* For displays: EVRING_OK, EVRING_NOT_READY or the record's failure. Unlike a query, it does not
 * count as telling the program, and leaves no details for a failure. */
EVRING_API evring_status evring_fence_peek(evring_fence fence);

/* Whether the record is a promise that another process has yet to keep. It then guards memory of
 * the host, so a wait that names no stream should block the host. This may block briefly. */
EVRING_API bool evring_fence_guards_host(evring_fence fence);

/* For starting a child that is given the channel: call the first before, and the second after.
 * Parent and child then count as undecided until each writes or reads. If all of the undecided
 * leave before the channel has had a writer, its readers are told as of a writer, and likewise the
 * reverse. Only a death is told if the channel has a name, or once evring_channel_export() has been
 * called. So call that before any other fork. */
EVRING_API evring_status evring_channel_export_to_child(evring_channel* channel,
                                                        evring_handle* handle);
EVRING_API evring_status evring_channel_expect_child(evring_channel* channel, int32_t pid);

/* Every call that is blocked on a record or a name calls `check` on its own thread, with no lock
 * held, after a signal and at least every 100 ms. True ends the call as if its timeout had passed.
 * `check` may use the library, but must leave the blocked call its reference to the event. If it
 * forks, the call is EVRING_INVALID_ARGUMENT in the child. Null removes it. The result is the check
 * that it replaces, which it should call too. */
typedef bool (*evring_interrupt_check)(void);
EVRING_API evring_interrupt_check evring_set_interrupt_check(evring_interrupt_check check);

/* ---- Queries without a call ------------------------------------------------------------------ */

/* The start of every evring_event, for the functions below alone. A call into the library costs
 * more than the few loads of a query. They leave all but the usual case to it, and it can take any
 * event back from them by making the two generations differ. */
typedef struct evring_event_head {
  const uint32_t* generation;
  const void* ring;
  uint64_t base;
  uint32_t held_in;
} evring_event_head;

/* Where a ring has its phase, its latest record and its 32 signals. */
enum { EVRING_RING_PHASE = 12, EVRING_RING_READ = 136, EVRING_RING_SIGNALS = 256 };

#define EVRING_LOAD(type, start, offset) \
  __atomic_load_n((const type*)(const void*)((const char*)(start) + (offset)), __ATOMIC_SEQ_CST)

#define EVRING_USUAL(condition) __builtin_expect(!!(condition), 1)

static inline const evring_event_head* evring_readable_head(const evring_event* event) {
  const evring_event_head* head = (const evring_event_head*)(const void*)event;
  return EVRING_USUAL(head && EVRING_LOAD(uint32_t, &head->held_in, 0) == *head->generation) ? head
                                                                                             : NULL;
}

/* False if the event is breaking. The signal comes first: a break raises it after the phase. */
static inline bool evring_read_signal(const evring_event_head* head, uint64_t position,
                                      bool* completed) {
  const void* ring = head->ring;
  const uint64_t signal = EVRING_LOAD(uint64_t, ring, EVRING_RING_SIGNALS + position % 32 * 8);
  if (!EVRING_USUAL(EVRING_LOAD(uint32_t, ring, EVRING_RING_PHASE) == 0)) {
    return false;
  }
  *completed = signal >= position || position == head->base;
  return true;
}

/* The same as evring_event_query() and evring_fence_query(), but `completed` must not be null. */
static inline evring_status evring_event_query_inline(evring_event* event, bool* completed) {
  const evring_event_head* head = evring_readable_head(event);
  return EVRING_USUAL(head &&
                      evring_read_signal(head, EVRING_LOAD(uint64_t, head->ring, EVRING_RING_READ),
                                         completed))
             ? EVRING_OK
             : evring_event_query(event, completed);
}

static inline evring_status evring_fence_query_inline(evring_fence fence, bool* completed) {
  const evring_event_head* head = evring_readable_head(fence.event);
  return EVRING_USUAL(head && fence.sequence >> 60 == 0 &&
                      evring_read_signal(head, head->base + fence.sequence, completed))
             ? EVRING_OK
             : evring_fence_query(fence, completed);
}

/* True only if the record has completed, so that its fence needs no evring_fence_drop(). */
static inline bool evring_fence_is_known_complete(evring_fence fence) {
  const evring_event_head* head = evring_readable_head(fence.event);
  bool completed = false;
  return head && fence.sequence >> 60 == 0 &&
         evring_read_signal(head, head->base + fence.sequence, &completed) && completed;
}

#undef EVRING_LOAD
#undef EVRING_USUAL

#ifdef __cplusplus
}
#endif
/* NOLINTEND(modernize-*, readability-identifier-naming, performance-enum-size) */

#endif /* EVRING_EVRING_H_ */
