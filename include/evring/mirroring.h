/* What relay/ needs from the library beyond the C ABI. This header is not installed. Its functions
 * are exported for the `evring` command of the same build alone, and report errors as those of
 * evring.h do. shm/mirror.hpp has the terms. */
#ifndef EVRING_MIRRORING_H_
#define EVRING_MIRRORING_H_

/* NOLINTBEGIN(modernize-*, readability-identifier-naming): this is C. */
#include <evring/evring.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct evring_progress {
  uint64_t made;
  uint64_t completed;
  uint64_t beyond[32];
  uint64_t refreshes; /* Of a mirror: the last that was asked for, or that is being answered. */
  /* The rest is only read. */
  bool is_broken;
  bool is_on_gpu; /* Its next progress may wake nobody. */
  bool is_unused; /* Nobody else holds or keeps it, and it is not about to break. */
  bool is_mirror;
} evring_progress;

/* The event must not be finished. */
EVRING_API evring_status evring_event_progress(evring_event* event, evring_progress* progress);

/* These two leave their answers as the last error: why a broken event broke, and as the culprit,
 * who is likeliest to make an event's records. */
EVRING_API void evring_event_explain(evring_event* event);
EVRING_API bool evring_event_find_producer(evring_event* event);

/* Asks for a break with this status, reason and culprit. */
EVRING_API evring_status evring_event_fail(evring_event* event, const evring_error* failure);

/* The caller is its producer. Its name is given last, so that nobody finds it before its progress.
 */
EVRING_API evring_status evring_mirror_create(const char* group, const char* label,
                                              evring_event** mirror);
EVRING_API evring_status evring_mirror_set_name(evring_event* mirror, const char* name);
EVRING_API evring_status evring_mirror_advance(evring_event* mirror,
                                               const evring_progress* progress);
EVRING_API evring_status evring_mirror_set_origin(evring_event* mirror,
                                                  const evring_culprit* process, const char* host,
                                                  bool is_producer);

/* Tells one thread which of many events have changed. It knows them by their
 * evring_event_head.ring. Watching lasts for one change, and must come before the look at the
 * event. */
typedef struct evring_news evring_news;

EVRING_API evring_news* evring_news_create(void);
EVRING_API void evring_news_destroy(evring_news* news);
EVRING_API evring_status evring_news_watch(evring_news* news, evring_event* event);

/* Sleeps until there is news, `*bell` is no longer `rung`, or the timeout, and then calls `visit`.
 * False if any event may have changed, and all must be watched again. */
EVRING_API bool evring_news_await(evring_news* news, const uint32_t* bell, uint32_t rung,
                                  int64_t timeout_ns,
                                  void (*visit)(const void* ring, void* argument), void* argument);

#ifdef __cplusplus
}
#endif
/* NOLINTEND(modernize-*, readability-identifier-naming) */

#endif /* EVRING_MIRRORING_H_ */
