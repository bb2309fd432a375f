// Operators that a routine of base/host_routines.h computes, and no kernel: sequences, optionals, and tensors
// whose sizes depend on data.
#pragma once

#include "base/host_routines.h"
#include "ops/primitives.h"

namespace onefold::ops {

// The elements of a sequence are tensors of one element type and rank. A position is an integer scalar, and
// counts from the end if it is negative; left null, it is the end.
extern const graph::Op kSequence;
extern const graph::Op kSequenceInsert;
extern const graph::Op kSequenceErase;
extern const graph::Op kSequenceAt;
extern const graph::Op kSequenceLength;
extern const graph::Op kSequenceConcat;
extern const graph::Op kSequenceSplit;
Value sequence(Values elements);
Value empty_sequence(graph::Type element);
// Whether the value is what empty_sequence gives.
bool is_empty_sequence(const Value& value);
Value sequence_insert(Value sequence, Value x, Value position = nullptr);
Value sequence_erase(Value sequence, Value position = nullptr);
Value sequence_at(Value sequence, Value position);
Value sequence_length(Value sequence);
// Without `if_empty`, an empty sequence makes the run fail.
Value sequence_concat(Value sequence, int64_t axis, bool new_axis, Value if_empty = nullptr);
Value sequence_split(Value x, Value lengths, int64_t axis, bool keep_axis);

extern const graph::Op kOptional;
extern const graph::Op kOptionalHasValue;
extern const graph::Op kOptionalValue;
Value optional(Value x);
Value empty_optional(graph::Type held);
Value optional_has_value(Value optional);
Value optional_value(Value optional);

// Turns the elements of an int64 vector into sizes: it gives an empty tensor of the shape [0, elements...].
extern const graph::Op kReadSizes;
Value read_sizes(Value x);
extern const graph::Op kNonzero;
Value nonzero(Value x);
extern const graph::Op kArgsort;
Value argsort(Value x, int64_t axis, bool descending);

// Whether the node needs the host: for control flow, an effect or a routine. Tuples alone do not.
bool runs_on_host(const graph::Node& node);
// The settings of the node's routine.
Ints host_settings(const graph::Node& node);

}  // namespace onefold::ops
