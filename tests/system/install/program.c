/* A user's C99 program: it passes a record from one holder of an event to another. */
#include <evring/evring.h>
#include <stdio.h>
#include <stdlib.h>

static void check(evring_status status) {
  if (status != EVRING_OK) {
    fprintf(stderr, "%s: %s\n", evring_status_name(status), evring_last_error()->message);
    exit(EXIT_FAILURE);
  }
}

int main(void) {
  evring_event_options options = EVRING_EVENT_OPTIONS_INIT;
  evring_event* created = NULL;
  evring_event* opened = NULL;
  uint64_t sequence = 0;

  options.name = "from-c";
  check(evring_event_create(&options, &created));
  check(evring_event_open(options.name, 0, NULL, &opened));
  check(evring_event_record(created, evring_host_stream(), 0, NULL));
  check(evring_event_wait(opened, evring_host_stream(), &sequence));
  evring_event_close(opened);
  evring_event_close(created);
  printf("evring %s: record %d\n", evring_version(), (int)sequence);
  return EXIT_SUCCESS;
}
