#include "offload/dnnl/schedule.h"

#ifdef ONEFOLD_HAS_DNNL

#include <algorithm>
#include <array>
#include <optional>

#include "plan/arena.h"

namespace onefold::offload::dnnl {
namespace {

using Kind = Step::Kind;
using Description = std::shared_ptr<dnnl_primitive_desc>;
using Attributes = std::shared_ptr<dnnl_primitive_attr>;

constexpr dnnl_prop_kind_t kInference = dnnl_forward_inference;

bool same(const Layout& a, const Layout& b) { return api().memory_desc_equal(&a, &b) != 0; }

bool is_present(const View& view) { return view.value != View::kAbsent; }

Layout layout_of(const Description& primitive, dnnl_query_t what) {
  return *api().primitive_desc_query_md(primitive.get(), what, 0);
}

// oneDNN's own scratch memory would tie a primitive to the thread that made it.
Attributes plain_attributes() {
  Attributes attributes = make("make attributes", api().primitive_attr_destroy, api().primitive_attr_create);
  check(api().primitive_attr_set_scratchpad_mode(attributes.get(), dnnl_scratchpad_mode_user),
        "take scratch memory");
  return attributes;
}

Attributes attributes_of(const Step& step) {
  // In the order of Step::Activation.
  constexpr std::array kActivations{dnnl_alg_kind_undef,   dnnl_eltwise_relu, dnnl_eltwise_clip,
                                    dnnl_eltwise_logistic, dnnl_eltwise_tanh, dnnl_eltwise_gelu_erf,
                                    dnnl_eltwise_gelu_tanh};
  const auto chain = make("make post-operations", api().post_ops_destroy, api().post_ops_create);
  if (is_present(step.residual)) check(api().post_ops_append_sum(chain.get(), 1), "add a residual");
  if (step.activation != Step::Activation::kNone) {
    const dnnl_alg_kind_t kind = kActivations.at(static_cast<size_t>(step.activation));
    check(api().post_ops_append_eltwise(chain.get(), 1, kind, step.low, step.high), "add an activation");
  }
  Attributes attributes = plain_attributes();
  check(api().primitive_attr_set_post_ops(attributes.get(), chain.get()), "take post-operations");
  return attributes;
}

template <typename Operation, typename... Parameters, typename... Arguments>
Description describe(const Step& step, dnnl_status_t (*initialise)(Operation*, Parameters...),
                     Arguments... arguments) {
  Operation operation{};
  check(initialise(&operation, arguments...), "describe an operator");
  return make("find a kernel", api().primitive_desc_destroy, api().primitive_desc_create, &operation,
              attributes_of(step).get(), api().engine, nullptr);
}

}  // namespace

class Schedule::Builder {
 public:
  Builder(Schedule& schedule, Shared& shared, const runtime::RegionCall& call)
      : schedule_(schedule), shared_(shared), call_(call) {
    for (const Step& step : shared.recipe.steps) {
      for (const View* view : operands_of(step)) last_readers_[view->value] = &step;
    }
  }

  void run() {
    for (const Step& step : shared_.recipe.steps) add_step(step);
    const std::vector<View>& results = shared_.recipe.results;
    for (size_t i = 0; i < results.size(); ++i) {
      if (is_empty(results[i])) continue;
      const Held held = held_.contains(results[i].value) ? held_.at(results[i].value) : fetch(results[i]);
      if (held.place.space == Space::kOutput && held.place.number == i) continue;
      add_reorder(held, {held.plain, held.plain, {Space::kOutput, i}});
    }
    const plan::Arena arena = plan::plan_arena(lifetimes_);
    std::vector<size_t> starts{0};
    for (const sym::Exprs& tenants : arena.slots)
      starts.push_back(starts.back() + plan::slot_bytes(tenants).offset());
    for (const size_t slot : arena.slot_of) schedule_.offsets_.push_back(starts[slot]);
    schedule_.arena_bytes_ = starts.back();
  }

 private:
  using Space = Place::Space;

  struct Held {
    Layout plain;  // How the graph has it.
    Layout layout;
    Place place;
  };
  using Arguments = std::vector<std::pair<int, Held>>;

  static std::array<const View*, 6> operands_of(const Step& step) {
    return {&step.data, &step.weights, &step.bias, &step.residual, &step.mean, &step.variance};
  }

  Ints sizes_at(const Ints& positions) const {
    Ints sizes;
    for (const int64_t position : positions) sizes.push_back(call_.sizes[position]);
    return sizes;
  }

  bool is_empty(const View& view) const { return element_count(sizes_at(view.dims)) == 0; }

  Layout plain(const View& view) const {
    const Ints dims = sizes_at(view.dims);
    Ints strides(dims.size());
    int64_t stride = 1;
    for (size_t i = dims.size(); i-- > 0; stride *= dims[view.order[i]]) strides[view.order[i]] = stride;
    Layout layout{};
    if (!is_present(view)) return layout;
    check(api().memory_desc_init_by_strides(&layout, static_cast<int>(dims.size()), dims.data(), dnnl_f32,
                                            strides.data()),
          "describe a tensor");
    return layout;
  }

  // Leaves the choice to the primitive.
  Layout open(const View& view) const {
    const Ints dims = sizes_at(view.dims);
    Layout layout{};
    check(api().memory_desc_init_by_tag(&layout, static_cast<int>(dims.size()), dims.data(), dnnl_f32,
                                        dnnl_format_tag_any),
          "describe a tensor");
    return layout;
  }

  bool is_constant(const View& view) const {
    return static_cast<size_t>(view.value - std::ssize(call_.inputs)) < shared_.constants.size();
  }

  Place new_buffer(const Layout& layout) {
    const size_t now = schedule_.actions_.size();
    lifetimes_.push_back({static_cast<int64_t>(api().memory_desc_get_size(&layout)), now, now});
    return {Space::kArena, lifetimes_.size() - 1};
  }

  // In whatever layout it has.
  Held fetch(const View& view) {
    const Layout wanted = plain(view);
    if (view.value < std::ssize(call_.inputs))
      return {wanted, wanted, {Space::kInput, static_cast<size_t>(view.value)}};
    if (is_constant(view)) {
      const Tensor& constant = shared_.constants[view.value - call_.inputs.size()];
      return {wanted, wanted, {Space::kConstant, 0, constant.bytes().mutable_data()}};
    }
    const Held& held = held_.at(view.value);
    return same(held.plain, wanted) ? held : Held{wanted, wanted, in_layout(held, held.plain).place};
  }

  Held in_layout(const Held& held, const Layout& layout) {
    if (same(held.layout, layout)) return held;
    if (held.place.space == Space::kConstant) return {held.plain, layout, reordered_once(held, layout)};
    const Held moved{held.plain, layout, new_buffer(layout)};
    add_reorder(held, moved);
    return moved;
  }

  Place reordered_once(const Held& constant, const Layout& layout) {
    const auto place_of = [](const Bytes& bytes) { return Place{Space::kConstant, 0, bytes.mutable_data()}; };
    for (auto [each, end] = shared_.weights.equal_range(constant.place.address); each != end; ++each) {
      if (same(each->second.from, constant.layout) && same(each->second.to, layout))
        return place_of(each->second.bytes);
    }
    const Bytes bytes = Bytes::allocate(api().memory_desc_get_size(&layout));
    const Description reorder = describe_reorder(constant.layout, layout);
    const Layout scratch_layout = layout_of(reorder, dnnl_query_scratchpad_md);
    const Bytes scratch = Bytes::allocate(api().memory_desc_get_size(&scratch_layout));
    schedule_.execute(action_of(reorder, {{DNNL_ARG_FROM, constant},
                                          {DNNL_ARG_TO, {{}, layout, place_of(bytes)}},
                                          {DNNL_ARG_SCRATCHPAD, {{}, scratch_layout, place_of(scratch)}}}),
                      shared_, call_);
    shared_.weights.emplace(constant.place.address, Shared::Reordered{constant.layout, layout, bytes});
    return place_of(bytes);
  }

  static Description describe_reorder(const Layout& from, const Layout& to) {
    return make("change a layout", api().primitive_desc_destroy, api().reorder_primitive_desc_create, &from,
                api().engine, &to, api().engine, plain_attributes().get());
  }

  void add_reorder(const Held& from, const Held& to) {
    add_action(describe_reorder(from.layout, to.layout), {{DNNL_ARG_FROM, from}, {DNNL_ARG_TO, to}});
  }

  static Action action_of(const Description& description, const Arguments& arguments) {
    Action action{make("make a kernel", api().primitive_destroy, api().primitive_create, description.get())};
    for (const auto& [role, held] : arguments) {
      const auto memory = make("describe memory", api().memory_destroy, api().memory_create, &held.layout,
                               api().engine, nullptr);
      action.arguments.push_back({role, memory.get()});
      action.memories.emplace_back(memory, held.place);
    }
    return action;
  }

  void add_action(const Description& description, Arguments arguments) {
    const Layout scratch = layout_of(description, dnnl_query_scratchpad_md);
    if (api().memory_desc_get_size(&scratch) > 0)
      arguments.emplace_back(DNNL_ARG_SCRATCHPAD, Held{scratch, scratch, new_buffer(scratch)});
    for (const auto& [role, held] : arguments) {
      if (held.place.space == Space::kArena) lifetimes_[held.place.number].last = schedule_.actions_.size();
    }
    schedule_.actions_.push_back(action_of(description, arguments));
  }

  std::optional<size_t> output_of(const View& view) const {
    const auto found = std::ranges::find(shared_.recipe.results, view.value, &View::value);
    return found == shared_.recipe.results.end() ? std::nullopt
                                                 : std::optional(found - shared_.recipe.results.begin());
  }

  // A primitive adds to what its result holds already. So the residual must be there: its own memory serves
  // if nothing else will read it.
  Held make_result(const Step& step, const Layout& layout) {
    Held result{plain(step.result), layout};
    const std::optional<size_t> output = same(layout, result.plain) ? output_of(step.result) : std::nullopt;
    const std::optional<Held> residual =
        is_present(step.residual) ? std::optional(fetch(step.residual)) : std::nullopt;
    const bool is_spent = residual && residual->place.space == Space::kArena && !output_of(step.residual) &&
                          last_readers_.at(step.residual.value) == &step &&
                          std::ranges::count(operands_of(step), step.residual.value, &View::value) == 1;
    if (!output && is_spent && same(residual->layout, layout)) return {result.plain, layout, residual->place};
    result.place = output ? Place{Space::kOutput, *output} : new_buffer(layout);
    if (residual) add_reorder(*residual, result);
    return result;
  }

  Description describe_convolution(const Step& step) const {
    const Layout data = open(step.data);
    const Layout weights = open(step.weights);
    const Layout bias = plain(step.bias);
    const Layout result = open(step.result);
    Ints gaps = step.dilations;
    for (int64_t& gap : gaps) --gap;
    return describe(step, api().dilated_convolution_forward_desc_init, kInference, dnnl_convolution_direct,
                    &data, &weights, &bias, &result, step.strides.data(), gaps.data(), step.pad_before.data(),
                    step.pad_after.data());
  }

  Description describe_matmul(const Step& step) const {
    const Layout data = plain(step.data);
    const Layout weights = is_constant(step.weights) ? open(step.weights) : plain(step.weights);
    const Layout bias = plain(step.bias);
    const Layout result = plain(step.result);
    return describe(step, api().matmul_desc_init, &data, &weights, &bias, &result);
  }

  Description describe_pool(const Step& step, const Layout& data) const {
    const Layout result = open(step.result);
    const Ints window = sizes_at(step.window);
    // With ceil_mode, the last window may reach beyond the padding.
    Ints after = step.pad_after;
    for (size_t i = 0; i < after.size(); ++i) {
      const int64_t reach = ((result.dims[i + 2] - 1) * step.strides[i]) + window[i];
      after[i] = std::max(after[i], reach - step.pad_before[i] - data.dims[i + 2]);
    }
    dnnl_alg_kind_t kind =
        step.count_padding != 0 ? dnnl_pooling_avg_include_padding : dnnl_pooling_avg_exclude_padding;
    if (step.kind == Kind::kMaxPool) kind = dnnl_pooling_max;
    return describe(step, api().pooling_forward_desc_init, kInference, kind, &data, &result,
                    step.strides.data(), window.data(), step.pad_before.data(), after.data());
  }

  Description describe_step(const Step& step, const Held& data) const {
    constexpr unsigned kScaleAndShift = dnnl_use_scale | dnnl_use_shift;
    switch (step.kind) {
      case Kind::kConvolution:
        return describe_convolution(step);
      case Kind::kMatmul:
        return describe_matmul(step);
      case Kind::kSoftmax:
        return describe(step, api().softmax_forward_desc_init, kInference, &data.plain,
                        static_cast<int>(step.axis));
      case Kind::kLayerNorm:
        return describe(step, api().layer_normalization_forward_desc_init, kInference, &data.plain, nullptr,
                        step.epsilon, kScaleAndShift);
      case Kind::kBatchNorm:
        return describe(step, api().batch_normalization_forward_desc_init, kInference, &data.layout,
                        step.epsilon, kScaleAndShift | dnnl_use_global_stats);
      default:
        return describe_pool(step, data.layout);
    }
  }

  void add_step(const Step& step) {
    if (is_empty(step.result)) return;
    if (is_empty(step.data)) throw Unsupported("oneDNN cannot compute a result from an empty tensor");
    const Held data = fetch(step.data);
    const Description primitive = describe_step(step, data);
    Arguments arguments{{DNNL_ARG_SRC, in_layout(data, layout_of(primitive, dnnl_query_src_md))}};
    const auto add_plain = [&](int role, const View& view) {
      if (is_present(view)) arguments.emplace_back(role, in_layout(fetch(view), plain(view)));
    };
    const bool is_layer = step.kind == Kind::kConvolution || step.kind == Kind::kMatmul;
    if (is_layer) {
      arguments.emplace_back(DNNL_ARG_WEIGHTS,
                             in_layout(fetch(step.weights), layout_of(primitive, dnnl_query_weights_md)));
    } else {
      add_plain(DNNL_ARG_SCALE, step.weights);
    }
    add_plain(is_layer ? DNNL_ARG_BIAS : DNNL_ARG_SHIFT, step.bias);
    add_plain(DNNL_ARG_MEAN, step.mean);
    add_plain(DNNL_ARG_VARIANCE, step.variance);
    const Held result = make_result(step, layout_of(primitive, dnnl_query_dst_md));
    held_.emplace(step.result.value, result);
    arguments.emplace_back(DNNL_ARG_DST, result);
    add_action(primitive, std::move(arguments));
  }

  Schedule& schedule_;
  Shared& shared_;
  const runtime::RegionCall& call_;
  std::map<int64_t, const Step*> last_readers_;
  std::map<int64_t, Held> held_;
  std::vector<plan::Lifetime> lifetimes_;
};

Schedule::Schedule(Shared& shared, const runtime::RegionCall& call) { Builder(*this, shared, call).run(); }

void Schedule::execute(const Action& action, Shared& shared, const runtime::RegionCall& call) const {
  for (const auto& [memory, place] : action.memories) {
    std::byte* address = place.address;
    if (place.space == Place::Space::kInput) address = call.inputs[place.number].bytes().mutable_data();
    if (place.space == Place::Space::kOutput) address = call.outputs[place.number].bytes().mutable_data();
    if (place.space == Place::Space::kArena) address = shared.arena.mutable_data() + offsets_[place.number];
    check(api().memory_set_data_handle(memory.get(), address), "take memory");
  }
  check(api().primitive_execute(action.primitive.get(), shared.stream.get(),
                                static_cast<int>(action.arguments.size()), action.arguments.data()),
        "run a kernel");
  check(api().stream_wait(shared.stream.get()), "finish a kernel");
}

void Schedule::run(Shared& shared, const runtime::RegionCall& call) const {
  if (shared.arena.size() < arena_bytes_) shared.arena = Bytes::allocate(arena_bytes_);
  for (const Action& action : actions_) execute(action, shared, call);
}

}  // namespace onefold::offload::dnnl

#endif
