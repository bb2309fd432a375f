#include "runtime/encoding.h"

#include <bit>
#include <cstring>
#include <type_traits>

#include "base/error.h"

namespace onefold::runtime {
namespace {

static_assert(std::endian::native == std::endian::little);

// The one statement of what is stored, for reading and writing alike. A change needs a new kFoldVersion.
template <typename Record, typename Visit>
void visit_fields(Record& r, Visit& visit) {
  using Type = std::remove_const_t<Record>;
  const auto fields = [&](auto&... each) { (visit(each), ...); };
  if constexpr (std::is_same_v<Type, SizeStep>) {
    fields(r.op, r.a, r.b);
  } else if constexpr (std::is_same_v<Type, Dimension>) {
    fields(r.size, r.text);
  } else if constexpr (std::is_same_v<Type, Port>) {
    fields(r.name, r.dtype, r.shape, r.is_sequence, r.is_optional);
  } else if constexpr (std::is_same_v<Type, Check>) {
    fields(r.size, r.message);
  } else if constexpr (std::is_same_v<Type, BufferRef>) {
    fields(r.space, r.where);
  } else if constexpr (std::is_same_v<Type, Launch>) {
    fields(r.name, r.entry, r.buffers, r.sizes, r.tasks, r.flops, r.bytes, r.index_error);
  } else if constexpr (std::is_same_v<Type, Stage>) {
    fields(r.symbols, r.sizes, r.checks, r.inputs, r.outputs, r.launches, r.workspace_bytes, r.scratch_bytes,
           r.states, r.carried);
  } else if constexpr (std::is_same_v<Type, State>) {
    fields(r.name, r.bytes, r.in_place);
  } else if constexpr (std::is_same_v<Type, Carried>) {
    fields(r.symbol, r.next, r.can_rewind);
  } else if constexpr (std::is_same_v<Type, Operand>) {
    fields(r.where, r.is_last);
  } else if constexpr (std::is_same_v<Type, Instruction>) {
    fields(r.op, r.target, r.operands, r.results, r.settings, r.origin);
  } else if constexpr (std::is_same_v<Type, Procedure>) {
    fields(r.registers, r.params, r.code);
  } else if constexpr (std::is_same_v<Type, Constant>) {
    fields(r.dtype, r.shape, r.offset);
  } else {
    static_assert(std::is_same_v<Type, Program>);
    using Own = std::conditional_t<std::is_const_v<Record>, const Stage, Stage>;
    fields(r.target, r.cpu_features, r.options_json, r.explain_json, static_cast<Own&>(r), r.procedures,
           r.stages, r.constants, r.weight_bytes, r.code);
  }
}

struct Writer {
  std::string bytes;

  template <typename T>
  void operator()(const T& value) {
    if constexpr (std::is_scalar_v<T>) {
      bytes.append(reinterpret_cast<const char*>(&value), sizeof value);
    } else {
      visit_fields(value, *this);
    }
  }

  void operator()(const std::string& text) {
    (*this)(uint64_t{text.size()});
    bytes += text;
  }

  template <typename T>
  void operator()(const std::vector<T>& list) {
    (*this)(uint64_t{list.size()});
    for (const T& item : list) (*this)(item);
  }
};

struct Reader {
  std::string_view rest;

  void require(uint64_t size) const {
    if (size > rest.size()) throw InvalidModel("the program ends too soon");
  }

  std::string_view take(uint64_t size) {
    require(size);
    const std::string_view taken = rest.substr(0, size);
    rest.remove_prefix(size);
    return taken;
  }

  uint64_t length() {
    uint64_t count = 0;
    (*this)(count);
    require(count);  // Each item takes at least a byte.
    return count;
  }

  template <typename T>
  void operator()(T& value) {
    if constexpr (std::is_scalar_v<T>) {
      std::memcpy(&value, take(sizeof value).data(), sizeof value);
    } else {
      visit_fields(value, *this);
    }
  }

  void operator()(std::string& text) { text = take(length()); }

  template <typename T>
  void operator()(std::vector<T>& list) {
    list.resize(length());
    for (T& item : list) (*this)(item);
  }
};

}  // namespace

std::string encode(const Program& program) {
  Writer writer;
  writer(program);
  return std::move(writer.bytes);
}

Program decode(std::string_view bytes) {
  Reader reader{bytes};
  Program program;
  reader(program);
  if (!reader.rest.empty()) throw InvalidModel("bytes follow the end of the program");
  return program;
}

}  // namespace onefold::runtime
