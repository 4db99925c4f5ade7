// The simulated CUDA driver: capture, graphs and their user objects.
#include <memory>
#include <utility>

#include "tests/support/sim/cuda_entry.hpp"

// NOLINTBEGIN(readability-identifier-naming, readability-inconsistent-declaration-parameter-name)
struct CUgraphExec_st {
  std::shared_ptr<const evring::sim::Graph> graph;
};

// It has one reference, which can be released or moved to a graph.
struct CUuserObject_st {
  std::shared_ptr<void> object;
};

using namespace evring::sim;

namespace {

Graph* graph_of(CUgraph graph) {
  require(graph != nullptr, Refusal::kInvalidValue);
  return reinterpret_cast<Graph*>(graph);
}

CUstreamCaptureStatus status_of(Stream::Capture capture) {
  switch (capture) {
    case Stream::Capture::kActive:
      return CU_STREAM_CAPTURE_STATUS_ACTIVE;
    case Stream::Capture::kInvalidated:
      return CU_STREAM_CAPTURE_STATUS_INVALIDATED;
    default:
      return CU_STREAM_CAPTURE_STATUS_NONE;
  }
}

}  // namespace

extern "C" {

// Every capture is in the global mode, which forbids the most.
CUresult cuStreamBeginCapture(CUstream stream, CUstreamCaptureMode) {
  return entry([&](Machine&) { find_stream(stream)->begin_capture(); });
}

CUresult cuStreamEndCapture(CUstream stream, CUgraph* graph) {
  return entry([&](Machine&) {
    *graph = reinterpret_cast<CUgraph>(find_stream(stream)->end_capture().release());
  });
}

CUresult cuStreamIsCapturing(CUstream stream, CUstreamCaptureStatus* status) {
  return entry([&](Machine&) { *status = status_of(find_stream(stream)->capture()); });
}

[[gnu::visibility("default")]] CUresult cuStreamGetCaptureInfo_v2(CUstream stream,
                                                                  CUstreamCaptureStatus* status,
                                                                  cuuint64_t* id, CUgraph* graph,
                                                                  const CUgraphNode** dependencies,
                                                                  size_t*) {
  return entry([&](Machine&) {
    require(dependencies == nullptr, Refusal::kNotSupported);
    const StreamRef found = find_stream(stream);
    *status = status_of(found->capture());
    if (*status == CU_STREAM_CAPTURE_STATUS_ACTIVE && id != nullptr) {
      *id = found->captured()->capture_id;
    }
    if (*status == CU_STREAM_CAPTURE_STATUS_ACTIVE && graph != nullptr) {
      *graph = reinterpret_cast<CUgraph>(found->captured());
    }
  });
}

// Nodes can be counted, but not named.
CUresult cuGraphGetNodes(CUgraph graph, CUgraphNode* nodes, size_t* count) {
  return entry([&](Machine&) {
    require(nodes == nullptr, Refusal::kNotSupported);
    *count = graph_of(graph)->nodes.size();
  });
}

CUresult cuGraphDestroy(CUgraph graph) {
  return entry([&](Machine&) { delete graph_of(graph); });
}

CUresult cuGraphInstantiateWithFlags(CUgraphExec* executable, CUgraph graph, unsigned long long) {
  return entry([&](Machine&) {
    *executable = new CUgraphExec_st{std::make_shared<const Graph>(*graph_of(graph))};
  });
}

CUresult cuGraphLaunch(CUgraphExec executable, CUstream stream) {
  return entry([&](Machine&) { stream_for_work(stream)->submit(replay_of(executable->graph)); });
}

CUresult cuGraphExecDestroy(CUgraphExec executable) {
  return entry([&](Machine&) { delete executable; });
}

CUresult cuUserObjectCreate(CUuserObject* object, void* pointer, CUhostFn destroy,
                            unsigned int references, unsigned int flags) {
  return entry([&](Machine&) {
    require(flags == CU_USER_OBJECT_NO_DESTRUCTOR_SYNC, Refusal::kInvalidValue);
    require(references == 1, Refusal::kNotSupported);
    *object = new CUuserObject_st{{pointer, [destroy](void* owned) { call_back(destroy, owned); }}};
  });
}

CUresult cuUserObjectRelease(CUuserObject object, unsigned int count) {
  return entry([&](Machine&) {
    require(count == 1, Refusal::kInvalidValue);
    delete object;
  });
}

CUresult cuGraphRetainUserObject(CUgraph graph, CUuserObject object, unsigned int count,
                                 unsigned int flags) {
  return entry([&](Machine&) {
    require(count == 1 && flags == CU_GRAPH_USER_OBJECT_MOVE, Refusal::kNotSupported);
    graph_of(graph)->objects.push_back(std::move(object->object));
    delete object;
  });
}

}  // extern "C"
// NOLINTEND(readability-identifier-naming, readability-inconsistent-declaration-parameter-name)
