// Writes a module's text, and its weights beside it.
#include <filesystem>

#include "base/error.h"
#include "base/file.h"
#include "base/integer.h"
#include "graph/literals.h"
#include "graph/print.h"
#include "ofir/ofir.h"

namespace onefold::ofir {
namespace {

namespace fs = std::filesystem;

// Two files cannot be replaced in one step, so the text states the tag that its weights must end with.
std::string tag_of(const std::vector<Bytes>& weights) {
  size_t hash = 0;
  for (const Bytes& piece : weights) hash = hash_combine(hash, std::hash<std::string_view>()(piece.view()));
  return fmt::format("{:016x}", hash);
}

void write_weights(const graph::Listing& listing, const std::string& tag, const std::string& path) {
  std::vector<std::string_view> pieces;
  for (const Bytes& piece : listing.weights) pieces.push_back(piece.view());
  pieces.emplace_back(tag);
  write_file(path, pieces);
}

void write_text(const graph::Listing& listing, const std::string& tag, const fs::path& weights,
                const std::string& path) {
  const std::string name = graph::string_literal(weights.filename().string());
  write_file(path, listing.text(fmt::format("weights {} tag \"{}\"", name, tag)));
}

}  // namespace

std::optional<std::string> save(const graph::Module& module, const std::string& path) {
  const graph::Listing listing = graph::list_module(module);
  if (listing.weights.empty()) {
    write_file(path, listing.text());
    return std::nullopt;
  }
  const std::string tag = tag_of(listing.weights);
  const std::string weights = path + ".weights";
  write_weights(listing, tag, weights);
  write_text(listing, tag, weights, path);
  return weights;
}

void save_sharing_weights(const graph::Module& module, const std::string& path) {
  const graph::Listing listing = graph::list_module(module);
  if (listing.weights.empty()) return write_file(path, listing.text());
  const std::string tag = tag_of(listing.weights);
  const fs::path weights = fs::path(path).replace_filename(tag + ".weights");
  if (std::error_code absent; !fs::exists(weights, absent)) write_weights(listing, tag, weights);
  write_text(listing, tag, weights, path);
}

}  // namespace onefold::ofir
