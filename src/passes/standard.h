// The passes that come with Onefold. Each has a file of its own. driver/pipeline.h lists them all by name.
#pragma once

#include <map>
#include <string>

#include "passes/pass.h"
#include "pattern/registry.h"
#include "pattern/rewrite.h"

namespace onefold::passes {

// Throws InvalidModel unless the module is well-formed.
Pass infer_type();
// Inlines calls of functions without attributes, takes fields from known tuples, and lists effects only once.
Pass normalize();
// Inlines known calls and closures, picks known branches, and sees through tuples and references.
Pass partial_evaluate();
// Drops unused captures, and functions that neither "main" nor one with a symbol reaches. Keeps effects.
Pass dead_code_elimination();
// Marks each computed value with in_storage, and gives each function the attribute "storage_bytes".
Pass plan_memory();
// Computes what depends on constants alone, but for large broadcasts and large products.
Pass fold_constant();
// Puts each operator that a user defined in terms of ours.
Pass expand_user_ops();
// Merges equal nodes and equal small constants.
Pass eliminate_common_subexpr();
// Algebra that keeps NaN, infinities and signed zeros, and chains of operators that only move elements.
Pass simplify_expr();
// Recovers layer norm and GELU from their spelled-out forms, and at level 3 attention.
Pass raise_operators();
// Folds a batch norm, or constant scales and shifts by channel, into the convolution before it.
Pass fold_batchnorm_to_conv2d();
// Removes dropout, and turns batch norm into a scale and a shift.
Pass simplify_inference();
// Rewrites special forms, such as bias_add, into general ones.
Pass canonicalize_ops();
// Gives each user of a shared widening cast its own copy.
Pass canonicalize_cast();
// Move a constant scale by channel into the weights of the next, or the previous, convolution or matmul. It
// crosses constant biases, and relus if it is positive. The third does both, backward first.
Pass forward_fold_scale_axis();
Pass backward_fold_scale_axis();
Pass fold_scale_axis();
// Merge siblings that share their data into one wider operator, with the epilogue that they share, and a
// split.
Pass combine_parallel_conv2d();
Pass combine_parallel_matmul();
// Replaces exp, erf, tanh, sigmoid, gelu and softmax by cheaper forms. It runs only on request.
Pass fast_math_transform();
// Puts the channels last in each convolution and pool, and pushes the transposes out to the edges.
Pass alter_op_layout();
// At level 3, marks the convolutions that Winograd's method would finish sooner.
Pass select_winograd();
// Compresses the constant weights of matmuls and embedding tables. It runs only on request.
Pass quantize_weights();
// Turns convolutions and matmuls of dequantized bytes into integer ones.
Pass use_integer_products();
// Make a dequantize part of the kernel of each take, or each matmul, that reads it.
Pass fuse_dequantize_take();
Pass fuse_dequantize_matmul();
// Groups operators into primitive functions. The inside of a composite function is fused by itself.
Pass fuse_ops();
Pass defuse_ops();
// These four make and change loop functions: see fusion/loop_functions.h.
Pass legalize_ops();
Pass fuse_tir();
Pass narrow_index_to_int32();
Pass force_narrow_index_to_int32();

// The passes below take arguments. Each also has config keys, whose defaults the arguments are, or add to.

// Turns the inputs of "main" that have these names into constants. The pass throws InvalidInput if there is
// no such input, or if a tensor does not have its type.
Pass bind_params(std::map<std::string, Tensor> values = {});
// By operator name: the layout of its data, such as NCHW or NHWC, and perhaps that of its weights, which can
// only be OIHW or "default". Pools that are not named follow their data. Throws InvalidInput for other names.
using Layouts = std::map<std::string, std::vector<std::string>>;
Pass convert_layout(const Layouts& layouts = {});
// Makes each match a call of a function whose attribute "composite" is the entry's name. Without a table, it
// takes the registry's entries that begin with FuseOpsByPattern.prefix.
Pass fuse_ops_by_pattern(std::optional<pattern::Table> table = std::nullopt, bool bind_constants = true,
                         bool annotate_codegen = false);

// The tables behind them.
pattern::Rules simplify_expr_rules();
pattern::Rules raise_operators_rules(int level);
pattern::Rules fold_batchnorm_rules();
pattern::Rules simplify_inference_rules();
pattern::Rules canonicalize_ops_rules();
pattern::Rules fast_math_rules();

}  // namespace onefold::passes
