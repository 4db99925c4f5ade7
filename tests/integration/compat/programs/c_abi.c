/* A C program of the release's time. It passes each of the ABI's structs, and prints the library's
 * version if all that it sees is right. */
#include <evring/evring.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define EXPECT(condition) expect(condition, #condition, __LINE__)
#define CALL(call) EXPECT((call) == EVRING_OK)

/* Lies behind a struct, where a later version's fields would be. */
static const uint64_t kNeighbour = 0xA5A5A5A5A5A5A5A5;

static void expect(bool holds, const char* condition, int line) {
  if (!holds) {
    fprintf(stderr, "line %d: %s\nthe last error: %s\n", line, condition,
            evring_last_error()->message);
    exit(1);
  }
}

static evring_event* create(const char* name) {
  struct {
    evring_event_options options;
    uint64_t neighbour;
  } given = {EVRING_EVENT_OPTIONS_INIT, kNeighbour};
  given.options.flags = EVRING_EVENT_TIMED;
  given.options.wait_policy = EVRING_WAIT_BLOCKING;
  given.options.name = name;
  given.options.group = name;
  given.options.label = "a label";
  evring_event* event = NULL;
  CALL(evring_event_create(&given.options, &event));
  return event;
}

/* Checks that the header answers this query by itself, from the ring, and as the library does. */
static bool query(evring_event* event, uint64_t sequence) {
  const evring_fence fence = {event, sequence};
  const evring_event_head* head = evring_readable_head(event);
  bool from_ring = false;
  bool inlined = false;
  bool called = false;
  EXPECT(head != NULL && evring_read_signal(head, head->base + sequence, &from_ring));
  CALL(evring_fence_query_inline(fence, &inlined));
  CALL(evring_fence_query(fence, &called));
  EXPECT(from_ring == called && inlined == called);
  return called;
}

static bool query_latest(evring_event* event) {
  bool completed = false;
  CALL(evring_event_query_inline(event, &completed));
  return completed;
}

static void check_queries(void) {
  evring_event* event = create("queried");
  evring_promise* promise = NULL;
  const uint64_t rounds = 70; /* Twice round the ring. */
  EXPECT(query_latest(event) && query(event, 0));
  for (uint64_t sequence = 1; sequence <= rounds; ++sequence) {
    EXPECT(!query(event, sequence));
    CALL(evring_event_begin(event, sequence, &promise));
    EXPECT(!query(event, sequence) && !query_latest(event));
    CALL(evring_promise_complete(promise));
    EXPECT(query(event, sequence) && query_latest(event));
  }

  /* A break raises the signals, which must not read as a completion. */
  const evring_fence last_good = {event, rounds};
  const evring_fence failed = {event, rounds + 1};
  bool completed = false;
  CALL(evring_event_begin(event, 0, &promise));
  CALL(evring_promise_fail(promise, "no data"));
  EXPECT(evring_fence_synchronize(failed, EVRING_FOREVER) == EVRING_ABORTED);
  EXPECT(evring_event_query_inline(event, &completed) == EVRING_ABORTED);
  EXPECT(evring_fence_query_inline(failed, &completed) == EVRING_ABORTED && !completed);
  const evring_error* error = evring_last_error();
  EXPECT(error->status == EVRING_ABORTED && error->sequence == failed.sequence);
  EXPECT(error->culprit.pid == getpid() && strcmp(error->culprit.command, "compat-c") == 0);
  EXPECT(strcmp(error->culprit.label, "rank 3") == 0 && strcmp(error->reason, "no data") == 0);
  CALL(evring_fence_query_inline(last_good, &completed));
  EXPECT(completed);
  evring_event_close(event);
}

static void check_info(void) {
  evring_event* event = create("described");
  struct {
    evring_event_info info;
    uint64_t neighbour;
  } got = {.info.size = sizeof(evring_event_info), .neighbour = kNeighbour};
  CALL(evring_event_record(event, evring_host_stream(), 1, NULL));
  CALL(evring_event_get_info(event, &got.info));
  EXPECT(got.info.size == sizeof got.info && got.neighbour == kNeighbour);
  EXPECT(got.info.broken == EVRING_OK && got.info.sequence == 1 && !got.info.finished);
  EXPECT(got.info.wait_policy == EVRING_WAIT_BLOCKING && got.info.flags == EVRING_EVENT_TIMED);
  EXPECT(strcmp(got.info.name, "described") == 0 && strcmp(got.info.group, "described") == 0);
  EXPECT(strcmp(got.info.label, "a label") == 0);
  evring_event_close(event);
}

static void check_waits(void) {
  evring_event* event = create("awaited");
  const evring_fence first = {event, 1};
  const evring_fence second = {event, 2};
  uint32_t status = 2;
  struct {
    evring_wait_options options;
    uint64_t neighbour;
  } given = {EVRING_WAIT_OPTIONS_INIT, kNeighbour};
  given.options.timeout_ns = 1000;
  given.options.status = &status;
  EXPECT(evring_fence_wait(first, evring_host_stream(), &given.options) == EVRING_TIMEOUT);
  CALL(evring_event_record(event, evring_host_stream(), 1, NULL));
  CALL(evring_fence_wait(first, evring_host_stream(), &given.options));
  EXPECT(status == 0);

  evring_elapsed elapsed = {-1, -1};
  CALL(evring_event_record(event, evring_host_stream(), 2, NULL));
  CALL(evring_fence_elapsed(first, second, &elapsed));
  EXPECT(elapsed.ns >= 0 && elapsed.error_ns == 0);
  evring_event_close(event);
}

static void check_pool(void) {
  const struct {
    evring_pool_options options;
    uint64_t neighbour;
  } given = {EVRING_POOL_OPTIONS_INIT, kNeighbour};
  const evring_device any = {EVRING_BACKEND_NONE, 0};
  evring_pool* pool = NULL;
  evring_pooled* pooled = NULL;
  size_t free_events = 0;
  CALL(evring_pool_create(&given.options, &pool));
  /* The second event has the first one's ring, at a later base. */
  for (int round = 0; round < 2; ++round) {
    CALL(evring_pool_acquire(pool, evring_host_stream(), &pooled));
    const evring_fence fence = evring_pooled_fence(pooled);
    EXPECT(!query(fence.event, fence.sequence));
    CALL(evring_pooled_record(pooled, evring_host_stream()));
    EXPECT(query(fence.event, fence.sequence));
    evring_pooled_release(pooled);
  }
  CALL(evring_pool_count_free(pool, any, &free_events));
  EXPECT(free_events == 1);
  evring_pool_destroy(pool);
}

int main(void) {
  CALL(evring_set_label("rank 3"));
  check_queries();
  check_info();
  check_waits();
  check_pool();
  puts(evring_version());
  return 0;
}
