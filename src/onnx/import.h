// From an ONNX file to a graph.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "base/bytes.h"
#include "graph/function.h"
#include "graph/pins.h"

namespace onefold::onnx {

struct Source {
  Bytes bytes;
  std::string path;  // For messages, and to find external data. Empty if the model came from memory.
};

using graph::Pins;

// Throws InvalidModel or Unsupported, naming the file and the node; InvalidInput for a pin that does not fit.
graph::Module import_model(const Source& source, const Pins& pins);

struct Problem {
  std::string node;
  std::string op;
  std::string message;
};

// Every unsupported or invalid node. Throws InvalidModel only if the file cannot be read as a model at all.
std::vector<Problem> check_model(const Source& source, const Pins& pins);

// What the file says of itself. Needs no operator to be supported, and no external data.
struct Description {
  struct Port {
    std::string name;
    std::string dtype;
    graph::Shape shape;
  };
  std::vector<Port> inputs;
  std::vector<Port> outputs;
  std::map<std::string, int64_t> opsets;
  std::string producer;
  int64_t node_count = 0;
  std::vector<std::string> external_files;  // Paths that import_model would open.
};
Description describe_model(const Source& source);

}  // namespace onefold::onnx
